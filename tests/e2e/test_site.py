"""`twostep run --domain`: a whole site without a file."""

import os
import re
import shlex
import shutil
import signal

import pytest
import yaml

from harness import BINARY, free_port, is_refused, named, run, run_twostep, server_context, wait_until
from harness.examples import absent_authority
from harness.guard import refuse_public_authority
from harness.server import SANITIZED

SITE = "--domain a.test --to 8080 --accept-terms"


def printed(flags, **options):
    result = run_twostep("run", *shlex.split(flags), "--print-config", check=True, **options)
    assert result.stderr == ""
    return result.stdout


@pytest.fixture
def authority(pebble):
    return pebble()


@pytest.fixture
def site(twostep, authority, ca):
    """`site(to, *flags)` runs a.test by flags alone. Its file holds what --print-config makes of them."""

    def create(to, *more, tls_port=authority.tls_port, **options):
        flags = ["--domain", "a.test", "--to", to, "--accept-terms", *more]
        flags += ["--acme-directory", authority.directory, "--acme-ca", ca.cert]
        flags += ["--acme-storage", authority.storage, "--metrics", f"127.0.0.1:{free_port()}"]
        flags += ["--listen", f"127.0.0.1:{tls_port}", "--listen-http", f"127.0.0.1:{authority.http_port}"]
        proxy = twostep(printed(shlex.join(map(str, flags))), start=False)
        return proxy.start(arguments=["run", *flags], **options)

    return create


def fetch(proxy, authority, protocol="http/1.1"):
    authority.wait_until_served(proxy, "a.test")
    return proxy.client(protocol, sni="a.test", ca=authority.root).fetch("/", host="a.test")


def test_one_line_is_a_whole_site(site, authority, backend, protocol):
    proxy = site(
        backend(named("app")).address,
        "--domain",
        "b.test",
        "--email",
        "ops@example.com",
        "--acme-profile",
        "default",
    )
    assert fetch(proxy, authority, protocol).body == b"app"
    authority.wait_until_served(proxy, "b.test")
    assert authority.seen("new_account")[0].payload["contact"] == ["mailto:ops@example.com"]
    assert authority.seen("new_order")[0].payload["profile"] == "default"
    with proxy.connect_plain(authority.http_port) as plain:
        assert plain.fetch("/a?b", host="a.test")["Location"] == f"https://a.test:{proxy.port}/a?b"


def test_port_80_alone_is_enough_for_the_authority(site, authority, backend):
    proxy = site(backend(named("app")).address, tls_port=free_port())
    assert fetch(proxy, authority).body == b"app"
    assert authority.challenges[-1] == "http-01"


@pytest.mark.parametrize("to", ["{}", "localhost:{}", "http://localhost:{}/"])
def test_the_backend_is_reached_however_it_is_spelt(site, authority, backend, to):
    proxy = site(to.format(backend(named("app")).port))
    assert [fetch(proxy, authority).body for _ in range(3)] == [b"app"] * 3


def test_an_https_backend_is_verified(site, authority, backend, ca):
    app = backend(named("app"), tls=server_context(ca.default))
    trusting = site(f"https://localhost:{app.port}", env={"SSL_CERT_FILE": str(ca.cert)})
    assert fetch(trusting, authority).body == b"app"
    trusting.stop()
    assert fetch(site(f"https://localhost:{app.port}"), authority).status == 502


def test_signals_work_and_neither_they_nor_the_printed_file_order_anew(site, authority, backend, upgrade):
    proxy = site(backend(named("app")).address)
    certificate = authority.wait_until_served(proxy, "a.test")
    file = proxy.config_path.rename(proxy.folder / "aside.yaml")  # No signal may depend on it.

    proxy.reload()
    proxy.signal(signal.SIGUSR1)
    proxy.wait_for_log("reopening logs")
    proxy.hang_up()
    assert upgrade(proxy)
    assert proxy.wait() == 0
    proxy.reload()
    assert authority.served(proxy, "a.test") == certificate
    assert fetch(proxy, authority).body == b"app"
    proxy.hang_up()
    os.kill(proxy.pid, signal.SIGTERM)
    proxy.wait_for_log("info stopped", 2)
    wait_until(lambda: is_refused(proxy.metrics_port), "the new process to exit")

    file.rename(proxy.config_path)
    assert authority.served(proxy.start(), "a.test") == certificate
    assert authority.count("new_order") == 1


def test_the_printed_file_is_short_and_passes_check(tmp_path, has_http3):
    text = printed(SITE)
    assert yaml.safe_load(text) == {
        "listeners": [
            {"address": ":443", "upstream": "app"} | ({"http3": True} if has_http3 else {}),
            {"address": ":80", "mode": "redirect"},
        ],
        "tls": {"acme": {"names": ["a.test"], "accept_terms": True}},
        "upstreams": {"app": {"servers": ["127.0.0.1:8080"]}},
    }
    (tmp_path / "site.yaml").write_text(text)
    assert run_twostep("check", "-c", tmp_path / "site.yaml", check=True).stderr == ""


def test_the_printed_file_means_the_same_in_any_folder(socket_folder, ca, tmp_path):
    folder = socket_folder / 'a "b" #c: \\ \N{LOCK}'
    folder.mkdir()
    shutil.copy(ca.cert, folder / "ca.pem")
    flags = (
        "--acme-ca ca.pem --acme-storage state --to unix:app.sock --listen unix:web.sock --listen-http off"
    )
    (tmp_path / "site.yaml").write_text(printed(f"--domain a.test --accept-terms {flags}", cwd=folder))
    config = yaml.safe_load(run_twostep("check", "-c", tmp_path / "site.yaml", check=True).stdout)
    assert [config["tls"]["acme"][key] for key in ("ca", "storage")] == [
        f"{folder}/ca.pem",
        f"{folder}/state",
    ]
    assert [each["address"] for each in config["listeners"]] == [f"unix:{folder}/web.sock"]
    assert config["upstreams"]["app"]["servers"][0]["address"] == f"unix:{folder}/app.sock"
    assert [path.name for path in folder.iterdir()] == ["ca.pem"]


@pytest.mark.parametrize(
    ("to", "upstream"),
    [
        (":8080", {"servers": ["127.0.0.1:8080"]}),
        ("http://app", {"servers": ["app:80"]}),
        ("HTTP://[::1]:3000/", {"servers": ["[::1]:3000"]}),
        ("https://app", {"servers": ["app:443"], "tls": True}),
    ],
)
def test_a_backend_may_be_a_port_or_a_url(to, upstream):
    assert (
        yaml.safe_load(printed(f"--domain a.test --to {to} --accept-terms"))["upstreams"]["app"] == upstream
    )


def test_domains_may_be_listed_repeated_and_pasted():
    domains = (
        "--domain https://A.test/ b.test,c.test:443 --domain=http://a.test d.test. 192.0.2.1 2001:db8::1"
    )
    names = yaml.safe_load(printed(f"{domains} --to 8080 --accept-terms"))["tls"]["acme"]["names"]
    assert names == ["a.test", "b.test", "c.test", "d.test", "192.0.2.1", "2001:db8::1"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--domain a.test --to 8080", "--accept-terms is required; it says that you agree to the terms"),
        ("--domain a.test --accept-terms", "--to is required"),
        ("--to 8080 --accept-terms", "--domain is required"),
        (f"{SITE} -c x.yaml", "--config excludes the flags of a site"),
        (f"{SITE} --acme-storge x", "did you mean --acme-storage?"),
        (f"{SITE} --acme-storage ''", "--acme-storage: the value is empty"),
        (f"{SITE} --domain https://b.test/shop", "--domain: .* without scheme, port or path"),
        (f"{SITE} --domain b.test:8443", "--domain: .* without scheme, port or path"),
        (f"{SITE} --domain '*.b.test'", "--domain: .*certbot"),
        (f"{SITE} --domain bücher.test", "--domain: .*xn--"),
        (f"{SITE} --domain 'b.test\"]\nuser: root'", "--domain: "),
        (f"{SITE} --email nobody", "--email: "),
        (
            f"{SITE} --acme-ca /nonexistent.pem",
            "--acme-ca: cannot read /nonexistent.pem: .* correct the path$",
        ),
        (f"{SITE} --listen 443", '--listen: 443 is only a port; write ":443"'),
        (f"{SITE} --listen :0", "--listen: a redirect cannot point at port 0"),
        (f"{SITE} --listen :80", "--listen-http: :80 clashes"),
        (f"{SITE} --metrics :443", "--metrics: :443 clashes"),
        ("--domain a.test --accept-terms --to app", '--to: "app" has no port'),
        ("--domain a.test --accept-terms --to 99999", "--to: .* has a bad port"),
        ("--domain a.test --accept-terms --to http://app/api", "--to: .* has a path"),
        ("--domain a.test --accept-terms --to grpc://app:1", "--to: .* is not an http or https URL"),
    ],
)
def test_a_mistake_is_blamed_on_its_flag(flags, message):
    for mode in [], ["--print-config"]:
        result = run_twostep("run", *shlex.split(flags), "--acme-directory", absent_authority(), *mode)
        assert (result.returncode, result.stdout) == (2, "")
        assert re.match(f"twostep run: .*{message}", result.stderr, re.MULTILINE), result.stderr
        assert not re.search(r":\d+:\d+: ", result.stderr)


def test_the_default_authoritys_terms_are_named():
    result = run_twostep("run", "--domain", "a.test", "--to", "8080", "--print-config")
    assert result.returncode == 2 and "https://letsencrypt.org/repository/" in result.stderr


@pytest.mark.skipif(SANITIZED, reason="a sanitizer cannot inspect a process with file capabilities")
def test_the_remedy_for_a_privileged_port_works(own_network, twostep, socket_folder):
    if os.statvfs(socket_folder).f_flag & os.ST_NOSUID:
        pytest.skip("file capabilities have no effect in the temporary folder")
    if not own_network():
        return
    socket_folder.chmod(0o777)
    program = shutil.copy(BINARY, socket_folder)
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    flags = f"{SITE} --acme-directory {absent_authority()} --acme-storage {socket_folder}/state"
    result = run(*as_nobody, program, "run", *flags.split(), check=False)
    assert result.returncode == 1 and "cannot listen on :443: permission denied" in result.stderr

    run("sh", "-c", re.search("`sudo (.*)`", result.stderr)[1])
    proxy = twostep(printed(flags), prefix=as_nobody, program=program, arguments=["run", *flags.split()])
    with proxy.connect_plain(80) as plain:
        assert plain.fetch("/", host="a.test")["Location"] == "https://a.test/"


@pytest.mark.parametrize("directory", [None, "https://acme.example.test/dir"])
def test_the_harness_refuses_an_authority_that_is_not_on_loopback(directory, tmp_path):
    flags = f"{SITE} --acme-directory={directory}" if directory else SITE
    (tmp_path / "site.yaml").write_text(printed(flags))
    for arguments in flags.split(), ["-c", "site.yaml"]:
        with pytest.raises(AssertionError, match="loopback"):
            refuse_public_authority([BINARY, "run", *arguments], tmp_path)
