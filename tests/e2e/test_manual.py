"""The examples, links and names in the README, docs/ and the man page."""

import json
import os
import re
import shlex
import shutil
import socket
import ssl

import pytest
import yaml

from harness import BINARY, ROOT, free_port, named, run, run_twostep, wait_until
from harness.examples import FENCE, PAGES, Site, absent_authority, blocks, running

MINIMAL = yaml.safe_load((ROOT / "config/minimal.yaml").read_text())
MIGRATING = ROOT / "docs/migrating.md"
MAN_PAGE = ROOT / "deploy/twostep.1.in"
FINGERPRINT = re.compile(r"t\w{9}_\w{12}_\w{12}")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def site(tmp_path, ca):
    return Site(tmp_path, ca)


def completed(example):
    """A fragment, with what it leaves out taken from the smallest useful file."""
    return MINIMAL | example | {"tls": MINIMAL["tls"] | example.get("tls", {})}


def check_prometheus(text, site):
    shutil.copy(ROOT / "deploy/monitoring/alerts.yaml", site.folder)
    site.path("prometheus.yaml").write_text(text)
    return run("promtool", "check", "config", site.path("prometheus.yaml"))


@pages_with("yaml")
def test_configurations_load(page, site):
    for text in blocks(page, "yaml"):
        example = yaml.safe_load(text)
        result = (
            check_prometheus(text, site) if "scrape_configs" in example else site.check(completed(example))
        )
        assert result.returncode == 0, text + result.stderr


def test_the_man_pages_configuration_loads(site):
    example = re.search(r"\.EX\n(.*)\.EE", MAN_PAGE.read_text(), re.DOTALL)[1].replace(r"\-", "-")
    assert site.check(yaml.safe_load(example)).returncode == 0


@pages_with("promql")
def test_queries_parse_and_name_documented_metrics(page, tmp_path):
    queries = [line for text in blocks(page, "promql") for line in text.splitlines() if line.strip()]
    rules = [{"alert": "Example", "expr": query} for query in queries if not query.startswith("#")]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "manual", "rules": rules}]}))
    run("promtool", "check", "rules", tmp_path / "rules.yaml")
    for name in re.findall(r"twostep_\w+", " ".join(queries)):
        assert re.sub("_(bucket|sum|count)$", "", name) in (ROOT / "docs/metrics.md").read_text()


@pages_with("sh")
def test_commands_parse_and_name_files_that_exist(page):
    for text in blocks(page, "sh"):
        run("bash", "-n", input=text)
        for path in re.findall(r"(?<![\w/])(?:\.ci|config|deploy|docs|tests)/[\w./-]+", text):
            assert (ROOT / path).exists(), path


def twostep_commands(text):
    """The arguments of each line that starts with `twostep`, up to any shell operator."""
    lines = re.findall(
        r"^ *(?:sudo )?(?:build/)?twostep +((?:(?! [&|>]).)*)", text.replace("\\\n", ""), re.MULTILINE
    )
    return [shlex.split(line, comments=True) for line in lines]


def client_hello():
    sent = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname="localhost")
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    return sent.read()


def with_saved_clients(arguments, site, config, hello):
    """The same example for a server that has seen `hello`, with its table in place of every source."""
    settings, port = yaml.safe_load(config), free_port()
    site.path("seen.yaml").write_text(
        yaml.safe_dump(settings | {"metrics": {"address": f"127.0.0.1:{port}"}})
    )
    with running(BINARY, "run", "-c", "seen.yaml", log=site.path("log"), cwd=site.folder):
        wait_until(lambda: accepts(port), "twostep to listen")
        tls_port = int(settings["listeners"][0]["address"].rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", tls_port)) as client:
            client.sendall(hello)
            client.recv(1)
        table = run("curl", "-sf", f"http://127.0.0.1:{port}/clients.json").stdout
    site.path("clients.json").write_text(table)
    fingerprint = json.loads(table)["clients"][0]["fingerprint"]
    if arguments[0] == "explain" and "--clients" not in arguments:
        arguments = [*arguments, "--clients", "clients.json"]
    return [
        re.sub(r"http:.*|.*\.json", "clients.json", FINGERPRINT.sub(fingerprint, word)) for word in arguments
    ]


def try_command(arguments, site, app):
    """Runs an example on loopback: to its end, or until it listens if it is a server."""
    config, hello = site.adapt(MINIMAL, app), client_hello()
    site.path("twostep.yaml").write_text(config)
    site.path("hello.bin").write_bytes(hello)
    site.path("hello.hex").write_text(hello.hex())
    if "<" in arguments:
        arguments = arguments[: arguments.index("<")]

    if arguments[0] == "preview" or any(map(FINGERPRINT.fullmatch, arguments)):
        arguments = with_saved_clients(arguments, site, config, hello)

    address = yaml.safe_load(config)["listeners"][0]["address"]
    values = {"-c": "twostep.yaml", "--listen": address, "--to": app.address, "--metrics": "127.0.0.1:0"}
    needed = ["--listen", "--metrics"] if arguments[0] == "demo" else []
    if "--domain" in arguments:
        values |= {"--listen-http": "127.0.0.1:0", "--acme-directory": absent_authority()}
        values |= {"--acme-ca": site.ca.cert, "--acme-storage": "acme-state"}
        needed = ["--listen", "--listen-http", "--acme-directory", "--acme-storage"]
    for flag in needed:
        arguments = arguments if flag in arguments else [*arguments, flag, ""]
    arguments = [values.get(before, word) for before, word in zip(["", *arguments], arguments, strict=False)]

    if (arguments[0] == "run" or "--listen" in arguments) and "--print-config" not in arguments:
        with running(BINARY, *arguments, log=site.path("log"), cwd=site.folder):
            wait_until(lambda: accepts(int(address.rpartition(":")[2])), f"twostep {arguments} to listen")
    else:
        run_twostep(*arguments, input=hello.hex(), cwd=site.folder, check=True)


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def commands_in(page):
    return twostep_commands("".join(blocks(page, "sh")))


@pytest.mark.parametrize("page", list(filter(commands_in, PAGES)), ids=lambda page: page.name)
def test_twostep_commands_run(page, site, backend):
    for arguments in commands_in(page):
        try_command(arguments, site, backend())


def help_texts():
    """Each command's --help, and under "" the program's own."""
    top = run_twostep("--help", check=True).stdout
    commands = re.findall(r"^  (\S+)", re.search(r"Commands:\n(.*?)\n\n", top, re.DOTALL)[1], re.MULTILINE)
    return {"": top} | {command: run_twostep(command, "--help", check=True).stdout for command in commands}


def test_the_examples_in_help_run(site, backend):
    for text in help_texts().values():
        examples = twostep_commands(text[text.index("Example") :])
        assert examples, text
        for arguments in examples:
            try_command(arguments, site, backend())


def test_the_man_page_renders_cleanly_and_has_every_command_and_flag():
    rendered = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", MAN_PAGE)
    assert rendered.stderr == ""
    texts = help_texts()
    assert set(re.findall(r"^   (\S+)$", rendered.stdout, re.MULTILINE)) == set(texts) - {""}
    flags = re.compile(r"--[a-z-]+")
    assert set(flags.findall(rendered.stdout)) == set(flags.findall("".join(texts.values())))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_migration_tables_name_real_keys():
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", MIGRATING.read_text(), re.MULTILINE))
    keys = re.findall(r"`(\w+\.\w+)`", first_cells)
    reference = (ROOT / "docs/configuration.md").read_text()
    assert keys and [key for key in keys if f"`{key}`" not in reference] == []


NGINX_FRAME = """daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
scgi_temp_path t; %s }"""
PEER_ARGUMENTS = {
    "nginx": ["-e", "stderr", "-p", ".", "-c", "peer.conf"],
    "haproxy": ["-db", "-f", "peer.conf"],
    "hitch": ["--config=peer.conf", "--ocsp-dir=", *(["--user=nobody"] if os.geteuid() == 0 else [])],
}


def running_peer(peer, site, app, https_port, http_port=None):
    """Runs the migration guide's example for `peer`, moved onto loopback."""
    (text,) = blocks(MIGRATING, peer)
    text = re.sub(r"10\.0\.0\.\d+:8080", app.address, text).replace(":6086", f":{app.port}")
    text = text.replace("[*]:443", f"[127.0.0.1]:{https_port}")
    text = re.sub(r" :?443\b", f" 127.0.0.1:{https_port}", text)
    text = re.sub(r" :?80\b", f" 127.0.0.1:{http_port}", text)
    site.path("peer.conf").write_text(NGINX_FRAME % text if peer == "nginx" else text)
    site.path("site.pem").write_text(site.ca.default.cert.read_text() + site.ca.default.key.read_text())
    program = shutil.which(peer, path=f"{os.environ['PATH']}:/usr/sbin") or peer
    return running(program, *PEER_ARGUMENTS[peer], log=site.path("peer.log"), cwd=site.folder)


@pytest.mark.parametrize("peer", ["nginx", "haproxy"])
def test_the_migrated_site_behaves_like_the_original(peer, site, twostep, backend):
    app = backend(named("app"))
    config = site.adapt(yaml.safe_load(blocks(MIGRATING, "yaml")[0]), app)
    proxy = twostep(config)

    def observe(https_port, http_port):
        wait_until(lambda: accepts(https_port) and accepts(http_port))
        with proxy.connect(https_port) as secure, proxy.connect_plain(http_port) as plain:
            body, redirect = secure.fetch("/a?b").body, plain.fetch("/a?b")
        seen = [app.requests[-1][name] for name in ("Host", "X-Forwarded-For", "X-Forwarded-Proto")]
        return body, seen, redirect.status, redirect["Location"]

    ours = observe(*(int(each["address"].split(":")[1]) for each in yaml.safe_load(config)["listeners"]))
    ports = free_port(), free_port()
    with running_peer(peer, site, app, *ports):
        assert observe(*ports) == ours


def test_the_migrated_tunnel_behaves_like_hitch(site, twostep, backend):
    def report_proxy_header(connection):
        connection.send(connection.read_exactly(24))  # Up to the ports, which differ.
        connection.wait_closed()  # Closing with input unread would reset the connection.

    app = backend(report_proxy_header)
    proxy = twostep(site.adapt(yaml.safe_load(blocks(MIGRATING, "yaml")[1]), app))

    def observe(port):
        wait_until(lambda: accepts(port))
        with proxy.connect(port, alpn=["h2"]) as client:
            client.send(b"x")
            header = client.read_exactly(24)
            return client.tls.selected_alpn_protocol(), header[:14], header[16:]

    port = free_port()
    with running_peer("hitch", site, app, port):
        assert observe(port) == observe(proxy.port)
