"""Three independent QUIC stacks send a body through twostep and get it back, on good networks and bad."""

import io
import tempfile
from pathlib import Path

import pytest

from harness import build_go, echo_http, payload, response, run, wait_until
from test_real_clients import SUITES, needs_aes, suite_name

pytestmark = pytest.mark.http3

BODY = payload(500_009)
KEY_UPDATES = "twostep_quic_key_updates_total"
SPENT_KEYS = "twostep_spent_keys_total"


# Each client posts BODY to a port and returns the answer. A restless one also updates its keys and migrates.


def gtlsclient(proxy, port, restless=False):
    options = ["--quiet", "--exit-on-all-streams-close", "--handshake-timeout=60s", "--http-method=POST"]
    if restless:  # It acts only on timers, so the request waits for them.
        options += ["--key-update=1ms", "--change-local-addr=20ms", "--delay-stream=40ms"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "sent").write_bytes(BODY)
        files = [f"--data={folder / 'sent'}", f"--download={folder}"]
        run("gtlsclient", *options, *files, "127.0.0.1", port, "https://localhost/received")
        return (folder / "received").read_bytes()


def aioquic(proxy, port, restless=False):
    client = proxy.client("h3", port, window=100_000)
    with client.connection:
        exchange = client.start("/", "POST", upload=True)
        exchange.send(BODY)
        if restless:
            client.connection.update_key()
        exchange.end()
        assert exchange.read_head().status == 200
        if restless:
            client.connection.migrate()
            # aioquic neither pads nor repeats its answer to a path challenge. If that is lost, the
            # three-times limit silences the server until more comes from the new address.
            client.connection.keep_alive()
        return exchange.read_to_end()


def run_quic_go(proxy, port, *options, env=None):
    command = [build_go("quicgo"), "-ca", proxy.ca.cert, *options, f"https://localhost:{port}/"]
    return run(*command, input=BODY, text=False, env=env)


def quic_go(proxy, port, restless=False):
    return run_quic_go(proxy, port, *["-migrate"] * restless).stdout


each_client = pytest.mark.parametrize("client", [gtlsclient, aioquic, quic_go])
each_cipher = pytest.mark.parametrize("cipher", SUITES)


@pytest.fixture
def echoing(twostep, backend):
    """`echoing(cipher, engine, script, **limits)` gives a proxy of two workers that has only that cipher."""

    def create(cipher, engine="native", script=echo_http, **limits):
        config = {
            "workers": 2,
            "tls": {"ciphers_tls13": suite_name(cipher, "1.3"), "record_engine": engine},
            "limits": limits or None,
            "timeouts": {"drain": "10ms"},  # A client's last acknowledgement and its farewell can be lost.
        }
        return twostep(config, to=backend(script))

    return create


def assert_only_traffic(proxy, cipher):
    proxy.wait_for_metric("twostep_connections", 0)
    metrics = proxy.metrics()
    labels = {"version": "1.3", "suite": suite_name(cipher, "1.3"), "cipher": cipher}
    assert metrics("twostep_handshakes_total", **labels) == metrics("twostep_handshakes_total") == 1
    assert metrics("twostep_quic_handshakes_total", cipher=cipher) == 1
    for direction in ("in", "out"):
        labels = {"cipher": cipher, "direction": direction}
        moved = metrics("twostep_plaintext_bytes_total", **labels)
        assert len(BODY) < moved == metrics("twostep_plaintext_bytes_total", direction=direction)
        assert metrics("twostep_quic_packets_total", **labels) > len(BODY) / 1500
        assert metrics("twostep_records_total", **labels) > len(BODY) / 1500


def addresses_answered(network):
    return len({passage.address for passage in network.seen[:] if not passage.up})


@each_cipher
@each_client
def test_bodies_arrive_intact(echoing, client, cipher):
    proxy = echoing(cipher)
    assert client(proxy, proxy.port) == BODY
    assert_only_traffic(proxy, cipher)
    assert proxy.metrics()("twostep_engine_connections_total", engine="native") == 1


@each_cipher
@each_client
def test_bodies_survive_loss_migration_and_a_key_update(echoing, relay, client, cipher):
    proxy = echoing(cipher)
    network = relay(proxy, loss=0.05)
    assert client(proxy, network.port, restless=True) == BODY
    assert network.lost > 10 and addresses_answered(network) == 2
    assert proxy.metrics()("twostep_quic_handshakes_total", cipher=cipher) == 1
    assert proxy.metrics()(KEY_UPDATES) >= 1


@each_client
def test_bodies_survive_a_nat_that_rebinds(echoing, relay, client):
    proxy = echoing("aes-128-gcm")
    network = relay(proxy, rebind_at=[len(BODY) // 2, len(BODY) * 3 // 2])
    assert client(proxy, network.port) == BODY
    assert addresses_answered(network) == 3


@pytest.mark.parametrize(
    "client, cipher", zip([gtlsclient, aioquic, quic_go], SUITES, strict=True), ids=SUITES
)
def test_clients_follow_the_servers_key_update(echoing, client, cipher, engine):
    def echo_across_an_update(connection):
        """After an update by the client, the server's has to wait for some round trips."""
        answer = io.BytesIO(response(connection.read_request().body))
        connection.send(answer.read(len(BODY) // 2))
        wait_until(lambda: connection.send(answer.read(1500)) or proxy.metrics()(SPENT_KEYS), "a key update")
        connection.send(answer.read())

    proxy = echoing(cipher, engine, echo_across_an_update, records_per_key=50)
    assert client(proxy, proxy.port) == BODY
    assert_only_traffic(proxy, cipher)
    metrics = proxy.metrics()
    assert metrics("twostep_engine_connections_total", engine=engine) == 1
    assert metrics(KEY_UPDATES) >= metrics(SPENT_KEYS, cipher=cipher) >= 1


def test_the_server_goes_on_updating_its_keys(echoing):
    client, secrets = echoing("aes-128-gcm", records_per_key=20).client("h3"), set()

    def count_keys():
        assert client.fetch("/", "POST", body=BODY[:10_000]).body == BODY[:10_000]
        secrets.add(client.connection.endpoint.secret)
        return len(secrets)

    wait_until(lambda: count_keys() > 3, "three key updates")


@needs_aes
@pytest.mark.parametrize(
    "godebug, cipher, leaning", [("", "aes-128-gcm", "aes"), ("cpu.aes=off", "chacha20-poly1305", "chacha")]
)
def test_quic_go_gets_the_cipher_that_its_cpu_runs_fastest(twostep, backend, godebug, cipher, leaning):
    proxy = twostep(to=backend(echo_http))
    result = run_quic_go(proxy, proxy.port, env={"GODEBUG": godebug})

    assert result.stdout == BODY
    assert result.stderr.decode().splitlines()[-1] == suite_name(cipher, "1.3")
    assert_only_traffic(proxy, cipher)
    choice = {"cipher": cipher, "leaning": leaning, "reason": f"client_prefers_{leaning}"}
    assert proxy.metrics()("twostep_cipher_choices_total", **choice) == 1


def test_many_more_requests_than_streams_share_one_connection(twostep, nginx):
    proxy = twostep(to=nginx())
    command = ["gtlsclient", "--quiet", "--exit-on-all-streams-close", "--nstreams=3000"]
    run(*command, "127.0.0.1", proxy.port, "https://localhost/")
    proxy.wait_for_metric("twostep_requests_total", 3000, code=200)
    assert proxy.metrics()("twostep_quic_handshakes_total") == 1
