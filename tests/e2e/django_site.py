"""A Django site with Django's own login, which knows nothing of a prefix. test_django.py serves it."""

from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

settings.configure(
    ALLOWED_HOSTS=["localhost"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
    LOGIN_URL="/login",
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="only for tests",
    SECURE_PROXY_SSL_HEADER=("HTTP_X_FORWARDED_PROTO", "https"),
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {
                "loaders": [("django.template.loaders.locmem.Loader", {"login": "{{ csrf_token }}"})]
            },
        }
    ],
)
application = get_wsgi_application()

# These need the settings.
from django.contrib.auth import decorators, models, views  # noqa: E402

urlpatterns = [
    path("echo", csrf_exempt(lambda request: HttpResponse(request.body))),
    path("login", views.LoginView.as_view(template_name="login")),
    path("private", decorators.login_required(lambda request: HttpResponse(f"hello {request.user}"))),
]
call_command("migrate", verbosity=0, skip_checks=True)
models.User.objects.create_user("alice", password="wonderland")
