"""`twostep check` warns of a configuration that fails open or cannot work, and each remedy helps."""

import re

import pytest
import yaml

from harness import run_twostep

STAFF = ["10.0.0.0/8"]
SECRET = {"path_prefix": "/secret", "allow": STAFF}
HOST = {"host": "h.example.test"}
V1 = {"path_prefix": "/v1", "strip_prefix": True}
NO_V4 = {"deny": ["0.0.0.0/0"]}
ELSEWHERE = {"upstream": "other"}


def site(*routes, listener=None, **top):
    return {
        "listeners": [{"address": ":443", "upstream": "app", "routes": list(routes)} | (listener or {})]
    } | top


def upstream(**keys):
    return site(upstreams={"app": {"servers": ["127.0.0.1:8080"]} | keys})


def backend_ciphers(ciphers):
    return upstream(tls={"ciphers": ciphers})


# The configuration, the message, and the configuration after each of the message's remedies.
MISTAKES = {
    "a host's route hides a guarded prefix": (
        site(SECRET, HOST),
        r"on h.example.test this route comes before the one on line 5, .* /secret; repeat them .* allow: all",
        [site(SECRET, HOST, SECRET | HOST), site(SECRET, HOST | {"allow": "all"})],
    ),
    "it hides part of a wildcard's": (
        site(SECRET | {"host": "*.example.test"}, HOST | {"path_prefix": "/secret/part"}),
        r"do not guard /secret/part",
        [site(SECRET | {"host": "*.example.test"}, SECRET | HOST | {"path_prefix": "/secret/part"})],
    ),
    "deny leaves out IPv6": (
        site(NO_V4),
        r'lets IPv6 clients in; write deny: all, or allow: \["::/0"\]',
        [site({"deny": "all"}), site(NO_V4 | {"allow": ["::/0"]})],
    ),
    "deny leaves out IPv4, behind a proxy": (
        site({"deny": ["::/0"]}, listener={"address": "[::1]:443"}, trusted_proxies=["::1"]),
        r'lets IPv4 clients in; write deny: all, or allow: \["0.0.0.0/0"\]',
        [site({"allow": ["0.0.0.0/0"]}, listener={"address": "[::1]:443"}, trusted_proxies=["::1"])],
    ),
    "everyone is a trusted proxy": (
        site(SECRET, trusted_proxies=["0.0.0.0/0"]),
        "trusted_proxies lets anyone claim any address.*list only your proxies",
        [site(SECRET, trusted_proxies=["192.0.2.1"])],
    ),
    "everyone may send a PROXY header": (
        site(SECRET, listener={"proxy_protocol": {"from": "all"}}),
        "proxy_protocol.from lets anyone claim any address",
        [site(SECRET, listener={"proxy_protocol": {"from": ["192.0.2.1"]}})],
    ),
    "a Unix socket has no addresses": (
        site({"deny": STAFF}, listener={"address": "unix:/run/a.sock"}),
        "add proxy_protocol to the listener, or remove the rule",
        [
            site(
                {"deny": STAFF}, listener={"address": "unix:/run/a.sock", "proxy_protocol": {"from": "all"}}
            ),
            site({}, listener={"address": "unix:/run/a.sock"}),
        ],
    ),
    "a header is named, and no proxy": (
        site(client_address_header="Forwarded"),
        "add trusted_proxies, or remove this key",
        [site(client_address_header="Forwarded", trusted_proxies=STAFF), site()],
    ),
    "prefixes differ only in case": (
        site(SECRET, {"path_prefix": "/Secret"}),
        "take /Secret for /secret.* line 5 .*give both the same rules, or rename one",
        [site(SECRET, SECRET | {"path_prefix": "/Secret"}), site(SECRET, {"path_prefix": "/other"})],
    ),
    "a guarded route strips its way to an open site": (
        site(V1 | {"allow": STAFF}),
        "guard nothing; remove strip_prefix, or use an upstream with servers of its own",
        [site({"path_prefix": "/v1", "allow": STAFF}), site(V1 | {"allow": STAFF} | ELSEWHERE)],
    ),
    "it strips its way to where an open route does": (
        site(V1 | ELSEWHERE | {"path_prefix": "/v2"}, V1 | ELSEWHERE | {"allow": STAFF}),
        "open without /v1 through the route on line 5",
        [site(V1 | ELSEWHERE | {"path_prefix": "/v2"}, ELSEWHERE | {"path_prefix": "/v1", "allow": STAFF})],
    ),
    "an open route strips its way to a guarded site": (
        site({"allow": STAFF}, V1),
        "allow on line 5 applies here too; give this route its own allow, such as allow: all",
        [site({"allow": STAFF}, V1 | {"allow": "all"})],
    ),
    **{
        f"the variable in {url}": (
            site(HOST | {"redirect": url}),
            r"for variables write redirect: {to: .*, and for a real \$ or { write %24 or %7B",
            [
                site(HOST | {"redirect": mended})
                for mended in ({"to": "https://example.com${target}"}, "https://new.test/%24a%7B")
            ],
        )
        for url in (
            "https://example.test$request_uri",
            "https://a.test/${path}",
            "https://a.test{uri}",
            "/%[path]",
        )
    },
    **{
        f"the loop through {routes[-1]['redirect']}": (
            site(*routes),
            "for ever; redirect elsewhere, or add a route with an upstream for where it leads",
            [site(*routes[:-1], routes[-1] | {"redirect": "https://new.test/"})],
        )
        for routes in (
            [{"path_prefix": "/app", "redirect": "/app/"}],
            [{"path_prefix": "/a", "redirect": "/b"}, {"path_prefix": "/b", "redirect": "/a?x"}],
            [{"path": "/a", "redirect": {"to": "/a?${query}", "status": 302}}],
            [{"host": ["a.test", "b.test"], "redirect": {"to": "https://b.test${target}"}}],
            [HOST | {"redirect": "https://H.example.test"}],
            [{"redirect": "https://localhost:443/start"}],
        )
    },
    "a template that ends at its host": (
        site({"redirect": {"to": "https://new.test", "status": 301}}),
        r"drops the request's path and query; add \${target} to keep them, or /",
        [site({"redirect": {"to": to}}) for to in ("https://new.test${target}", "https://new.test/")],
    ),
    "one of a route's hosts hides a guarded path": (
        site({"path": "/secret", "methods": ["POST"], "allow": STAFF}, {"host": ["a.test", "b.test"]}),
        "on b.test this route comes before the one on line 5",
        [site({"path": "/secret", "allow": STAFF}, {"host": ["a.test", "b.test"], "allow": "all"})],
    ),
    "paths differ only in a trailing slash": (
        site({"path": "/a", "allow": STAFF}, {"path": "/a/"}),
        "take /a/ for /a, .*give both the same rules",
        [site({"path": "/a", "allow": STAFF}, {"path": "/a/", "allow": STAFF})],
    ),
    "off for a default that stripping brings back": (
        site(V1 | {"max_body": "off"}, listener={"route_defaults": {"max_body": "1MiB"}}),
        "off does not lift its max_body or rate_limit; give this route a higher limit",
        [site(V1 | {"max_body": "1GiB"}, listener={"route_defaults": {"max_body": "1MiB"}})],
    ),
    "a loop that a route ends": (
        site({"redirect": "/app/"}),
        "add a route with an upstream",
        [site({"redirect": "/app/"}, {"path_prefix": "/app"})],
    ),
    "suites that BoringSSL lacks": (
        backend_ciphers("AES128-SHA:DHE-RSA-AES128-SHA"),
        "skips the others; remove those, such as DHE",
        [backend_ciphers("AES128-SHA"), backend_ciphers(["AES128-SHA", "AES256-SHA"])],
    ),
    "a queue that nothing joins": (
        upstream(queue={"size": 5}),
        "without max_connections; add that key, or remove this one",
        [upstream(queue={"size": 5}, max_connections=5), upstream()],
    ),
    "every server is drained": (
        upstream(servers=[{"address": "127.0.0.1:8080", "weight": 0}]),
        "every request will get 503; give one a weight",
        [upstream(servers=[{"address": "127.0.0.1:8080", "weight": 0}, "127.0.0.1:8081"])],
    ),
    "a budget larger than the machine": (
        site(limits={"memory": "900000GiB"}),
        "protects nothing; write a smaller size, or auto",
        [site(limits={"memory": "64MiB"}), site(limits={"memory": "auto"})],
    ),
    "no suite at all": (
        backend_ciphers("TLS_AES_128_GCM_SHA256"),
        r"selects no TLS 1.2 suite .* such as ECDHE\+AESGCM:AES128-GCM-SHA256",
        [backend_ciphers("ECDHE+AESGCM:AES128-GCM-SHA256")],
    ),
}

SOUND = {
    "a redirect that adds a slash": site({"path": "/app", "redirect": "/app/"}),
    "a redirect that ends in a fixed response": site({"redirect": "/gone"}, {"path": "/gone", "respond": {}}),
    "a POST that becomes a GET": site(
        {"path": "/a", "methods": "POST", "redirect": {"to": "/a", "status": 302}}
    ),
    "one guarded method": site(SECRET | {"methods": ["POST"]}, {"path_prefix": "/secret"}),
    "address rules by default": site(V1, HOST, listener={"route_defaults": {"allow": STAFF}}),
    "a host with another backend": site(SECRET, HOST | ELSEWHERE),
    "a host's route beside the prefix": site(SECRET, HOST | {"path_prefix": "/secrets"}),
    "a public host on an internal listener": site({"allow": STAFF}, HOST),
    "deny on a listener of one family": site(NO_V4, listener={"address": "127.0.0.1:443"}),
    "a redirect to a name served elsewhere": site({"redirect": "https://new.test"}),
    "a redirect to another port": site(HOST | {"redirect": "https://h.example.test:8443"}),
    "a redirect that strips its prefix": site(HOST | V1 | {"redirect": "https://h.example.test"}),
}


@pytest.fixture
def complaints(ca, tmp_path):
    """`complaints(config)` gives what `check` writes to standard error. The first route is on line 5."""
    (tmp_path / "chain.pem").write_text(ca.default.cert.read_text() + ca.cert.read_text())

    def check(config):
        upstreams = {"app": {"servers": ["127.0.0.1:8080"]}, "other": {"servers": ["127.0.0.1:8081"]}}
        config = config | {"tls": {"certificates": [{"cert": "chain.pem", "key": str(ca.default.key)}]}}
        config.setdefault("upstreams", upstreams)
        (tmp_path / "a.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return run_twostep("check", "-c", "a.yaml", cwd=tmp_path).stderr

    return check


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_and_each_remedy_works(complaints, name):
    config, message, remedies = MISTAKES[name]
    assert re.search(message, complaints(config))
    assert [complaints(mended) for mended in remedies] == [""] * len(remedies)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_configuration_draws_no_warning(complaints, name):
    assert complaints(SOUND[name]) == ""
