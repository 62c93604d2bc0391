"""Included files and `!env` in a running proxy."""

import yaml

from harness import echo_http, named, run_twostep

yaml.SafeLoader.add_constructor("!env", lambda loader, node: node.value)  # The harness reads the ports.

MAIN = """
include: [sites/*.yaml]
listeners: [{name: web, address: "127.0.0.1:$port", upstream: app}]
tls: {certificates: [{cert: $cert, key: $key}]}
upstreams: {app: {servers: ["$backend"]}}
"""


def add_site(proxy, name, text):
    (proxy.folder / "sites").mkdir(exist_ok=True)
    (proxy.folder / "sites" / name).write_text(text)


def test_a_reload_reads_the_patterns_again(twostep, backend):
    proxy = twostep(MAIN, to=backend(named("main")))
    site = {
        "listeners": [{"name": "web", "routes": [{"path_prefix": "/shop", "upstream": "shop"}]}],
        "upstreams": {"shop": {"servers": [backend(named("shop")).address]}},
    }
    add_site(proxy, "shop.yaml", yaml.safe_dump(site))
    proxy.reload()
    assert proxy.fetch("/shop").body == b"shop"

    add_site(proxy, "twin.yaml", "\nroutes: [{path_prefix: /shop}]")
    proxy.reload(succeeds=False)
    proxy.wait_for_log(r"sites/twin.yaml:2:\d+: the route on line 4 of \S+sites/shop.yaml")
    assert proxy.fetch("/shop").body == b"shop"

    for file in (proxy.folder / "sites").iterdir():
        file.unlink()
    proxy.reload()
    assert proxy.fetch("/shop").body == b"main"


def test_a_secret_reaches_the_backend_and_neither_check_nor_the_log(twostep, backend):
    app = backend(echo_http)
    env = {"TOKEN": "Bearer s3cr3t: [x]"}
    proxy = twostep(MAIN, to=app, start=False)
    add_site(proxy, "a.yaml", "routes: [{request_headers: {set: {Authorization: !env TOKEN}}}]")
    checked = run_twostep("check", "-c", proxy.config_path, env=env, check=True)
    assert "Authorization: !env TOKEN" in checked.stdout and "s3cr3t" not in checked.stdout + checked.stderr

    proxy.configure(checked.stdout)
    proxy.start(env=env).fetch()
    assert app.requests[0]["Authorization"] == env["TOKEN"]
    proxy.reload(MAIN + "workers: !env TOKEN", succeeds=False)
    assert "workers: $TOKEN is not allowed" in proxy.log and "s3cr3t" not in proxy.log


def test_a_reload_that_fails_after_loading_shows_no_secret(twostep, backend):
    taken = backend()
    proxy = twostep(MAIN, to=backend(echo_http), env={"TAKEN": taken.address})
    proxy.reload(MAIN + "metrics: {address: !env TAKEN}", succeeds=False)
    assert "$TAKEN" in proxy.log and taken.address not in proxy.log
