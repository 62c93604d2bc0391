"""What ACME keeps on disk: through kills, a full disk and damage, and between instances."""

import json
import os
import pwd
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import psutil
import pytest

from harness import Twostep, run_twostep, wait_until, wait_until_steady
from harness.pebble import DAY, SIGNED_STEPS, problem

UNLIMITED = psutil.RLIM_INFINITY
STEPS_THAT_ACT = ["new_account", "new_order", "challenge", "finalize"]


def limit_files(proxy, size):
    """A write past `size` fails midway, as on a full disk. The log stops too."""
    psutil.Process(proxy.pid).rlimit(psutil.RLIMIT_FSIZE, (size, UNLIMITED))


def assert_issued_once(authority, proxy):
    __tracebackhide__ = True
    certificate = authority.wait_until_served(proxy, "a.test")
    assert (authority.accounts, authority.issued) == (1, [certificate.serial_number])


@pytest.mark.parametrize(
    ("step", "acted"),
    [
        pytest.param(step, False, id=f"before_{step}")
        for step in ("directory", "nonce", *SIGNED_STEPS, "renewal_info")
    ]
    + [pytest.param(step, True, id=f"after_{step}") for step in STEPS_THAT_ACT],
)
def test_a_kill_at_any_step_ends_in_one_account_and_one_certificate(twostep, pebble, step, acted):
    authority = pebble()
    hold = authority.hold(step, acted)
    proxy = twostep(authority.config("a.test"))
    hold.wait()
    proxy.kill()
    hold.drop()
    assert_issued_once(authority, proxy.start())
    # An order whose URL never arrived is lost, and so is one whose challenge found nobody listening.
    assert authority.count("new_order") == 1 or step == "new_order" or (step, acted) == ("challenge", True)


@pytest.mark.parametrize("step", ["directory", *SIGNED_STEPS[:4], "certificate"])
def test_a_full_disk_at_any_step_loses_nothing(twostep, pebble, step):
    authority = pebble()
    hold = authority.hold(step)
    proxy = twostep(authority.config("a.test"))
    hold.wait()
    limit_files(proxy, 20)
    hold.release()
    assert "File too large" in proxy.wait_for_acme_failure("a.test")["error"]
    limit_files(proxy, UNLIMITED)
    assert_issued_once(authority, proxy)
    proxy.kill()
    assert_issued_once(authority, proxy.start())


def test_nothing_is_ordered_that_could_not_be_stored(twostep, pebble):
    authority = pebble()
    proxy = twostep({"listeners": authority.config()["listeners"]})
    limit_files(proxy, 0)
    proxy.configure(authority.config("a.test"))
    proxy.signal(signal.SIGHUP)
    proxy.wait_for_acme_failure("a.test")
    assert authority.accounts == 0
    limit_files(proxy, UNLIMITED)
    assert_issued_once(authority, proxy)


def test_a_full_disk_and_then_a_kill_lose_neither_the_old_certificate_nor_the_new(twostep, pebble):
    authority = pebble()
    renewal = authority.hold_renewal()
    proxy = twostep(authority.config("a.test"))
    old = authority.wait_until_served(proxy, "a.test")
    download = authority.hold("certificate")
    renewal.release()
    download.wait()
    limit_files(proxy, 500)
    download.release()
    proxy.wait_for_acme_failure("a.test")
    proxy.kill()

    download = authority.hold("certificate")
    assert authority.wait_until_served(proxy.start(), "a.test") == old
    download.release()
    new = authority.wait_until_served(proxy, "a.test", replacing=old)
    assert authority.issued == [old.serial_number, new.serial_number]


def test_only_the_owner_can_read_the_storage(twostep, pebble):
    def assert_private():
        for path in authority.storage, *authority.storage.rglob("*"):
            assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path

    authority = pebble()
    holds = authority.hold("challenge"), authority.hold("renewal_info")
    twostep(authority.config("a.test"), umask=0)
    for hold in holds:
        hold.wait()
        assert_private()
        hold.release()
    assert json.loads((authority.storage / "storage.json").read_text()) == {"version": 1}


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_the_storage_belongs_to_the_serving_user(pebble, ca):
    authority, nobody = pebble(), pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.chown(folder, nobody.pw_uid)
        config = authority.config("a.test", storage="state") | {"user": "nobody"}
        proxy = Twostep(folder, ca, config)
        try:
            authority.wait_until_served(proxy.start(), "a.test")
        finally:
            proxy.stop()
        assert {path.stat().st_uid for path in (folder / "state").rglob("*")} == {nobody.pw_uid}


@pytest.mark.parametrize("command", ["check", "run"])
def test_storage_from_a_later_version_is_left_alone(twostep, pebble, command):
    authority = pebble()
    authority.storage.mkdir(0o700)
    (authority.storage / "storage.json").write_text('{"version": 2}')
    result = run_twostep(command, "-c", twostep(authority.config("a.test"), start=False).config_path)
    assert result.returncode != 0 and "format 2" in result.stderr and str(authority.storage) in result.stderr
    assert not authority.calls and len(list(authority.storage.iterdir())) == 1


@pytest.mark.parametrize(
    ("file", "orders"),
    [("certificates/a.test.pem", 2), ("orders/a.test.json", 1), ("account.json", 1), ("pace.json", 1)],
)
def test_a_damaged_file_is_made_again(twostep, pebble, file, orders):
    authority = pebble()
    proxy = twostep(authority.config("a.test"))
    authority.wait_until_served(proxy, "a.test")
    proxy.stop()
    path = authority.stored(file)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    proxy.configure(authority.config("a.test", "b.test"))
    proxy.start()
    for name in "a.test", "b.test":
        authority.wait_until_served(proxy, name)
    assert (authority.accounts, authority.ordered.count("a.test")) == (1, orders)


def test_a_deleted_certificate_serves_until_it_is_replaced(twostep, pebble):
    authority = pebble()
    proxy = twostep(authority.config("a.test"))
    old = authority.wait_until_served(proxy, "a.test")
    hold = authority.hold("new_order")
    authority.stored("certificates/a.test.pem").unlink()
    hold.wait()
    assert authority.served(proxy, "a.test") == old
    hold.release()
    authority.wait_until_served(proxy, "a.test", replacing=old)


def test_a_damaged_account_key_is_reported_and_kept(twostep, pebble):
    authority = pebble()
    proxy = twostep(authority.config("a.test"))
    authority.wait_until_served(proxy, "a.test")
    proxy.stop()
    key = authority.stored("account.pem")
    key.write_text("half a key")
    proxy.configure(authority.config("a.test", "b.test"))
    failure = proxy.start().wait_for_acme_failure("b.test")
    assert "account.pem" in failure["error"] and key.read_text() == "half a key"
    assert authority.served(proxy, "a.test")
    key.unlink()
    authority.wait_until_served(proxy, "b.test")


@pytest.fixture(params=["restart", "reload", "upgrade"])
def change(request, upgrade):
    """A function that restarts, reloads or upgrades a proxy."""

    def replace_process(proxy):
        assert upgrade(proxy)
        proxy.hang_up()
        assert proxy.wait() == 0

    return {"restart": Twostep.restart, "reload": Twostep.reload, "upgrade": replace_process}[request.param]


def test_a_change_orders_nothing_anew(twostep, pebble, change):
    authority = pebble()
    proxy = twostep(authority.config("a.test"))
    certificate = authority.wait_until_served(proxy, "a.test")
    proxy.configure(authority.config("a.test", "b.test"))
    change(proxy)
    assert authority.served(proxy, "a.test") == certificate  # With no gap.
    authority.wait_until_served(proxy, "b.test")
    assert authority.ordered == ["a.test", "b.test"] and authority.count("new_account") == 1


@pytest.mark.parametrize("step", ["authorization", "finalize"])
def test_a_change_in_the_middle_of_an_order_continues_it(twostep, pebble, change, step):
    authority = pebble()
    hold = authority.hold(step, acted=True)
    proxy = twostep(authority.config("a.test"))
    hold.wait()
    change(proxy)
    hold.release()
    assert_issued_once(authority, proxy)
    assert authority.count("new_order") == 1


def test_a_name_that_is_removed_and_put_back_is_not_ordered_again(twostep, pebble):
    authority = pebble()
    proxy = twostep(authority.config("a.test"))
    certificate = authority.wait_until_served(proxy, "a.test")
    proxy.reload(authority.config("b.test"))
    authority.wait_until_served(proxy, "b.test")
    assert authority.served(proxy, "a.test", ca=None) != certificate
    assert not proxy.acme_status("a.test") and 'name="a.test"' not in proxy.metrics().text
    proxy.reload(authority.config("a.test"))
    assert authority.served(proxy, "a.test") == certificate


def test_instances_on_one_folder_order_and_renew_once(twostep, pebble):
    authority, names = pebble(), ["a.test", "b.test", "c.test"]
    start, renewal = authority.hold("directory", times=None), authority.hold_renewal()
    proxies = [twostep(authority.config(*names))]
    proxies += [twostep(authority.config(*names, challenges=[])) for _ in range(2)]
    start.release()
    for name in names:
        assert len({authority.wait_until_served(proxy, name) for proxy in proxies}) == 1
    assert authority.accounts == 1 and sorted(authority.ordered) == names

    def serials(proxy):
        return {authority.served(proxy, name).serial_number for name in names}

    renewal.release()
    wait_until(lambda: len(authority.issued) == 4, "the renewal")
    for proxy in proxies:
        wait_until(lambda proxy=proxy: authority.issued[3] in serials(proxy), "each instance to serve it")
    assert wait_until_steady(lambda: authority.count("new_order")) == 4


def test_an_instance_serves_a_new_certificate_while_its_owner_waits_for_ari(twostep, pebble):
    authority = pebble()
    download, _ = authority.hold("certificate"), authority.hold("renewal_info")
    twostep(authority.config("a.test"))
    download.wait()
    others = [twostep(authority.config("a.test", challenges=[])) for _ in range(2)]
    download.release()
    for proxy in others:
        assert_issued_once(authority, proxy)


@pytest.mark.parametrize("challenge", ["tls-alpn-01", "http-01"])
def test_an_instance_answers_the_challenge_of_another(twostep, pebble, challenge):
    authority = pebble()
    authority.offer_only(challenge)
    hidden = authority.config("a.test", challenges=[])
    hidden["listeners"].append({"mode": "redirect"})
    hold = authority.hold("new_order")
    ordering = twostep(hidden)
    hold.wait()
    answering = twostep(authority.config("a.test"))
    hold.release()
    for proxy in ordering, answering:
        assert_issued_once(authority, proxy)
    assert authority.challenges == [challenge]
    ordering.wait_for_metric("twostep_acme_orders_total", 1, result="issued")
    assert answering.metrics()("twostep_acme_orders_total") == 0


@pytest.mark.parametrize("step", ["new_account", "challenge", "certificate"])
def test_an_instance_finishes_what_a_killed_one_began(twostep, pebble, step):
    authority = pebble()
    gate, hold = authority.hold("directory"), authority.hold(step)
    victim = twostep(authority.config("a.test", challenges=[]))
    gate.wait()
    survivor = twostep(authority.config("a.test"))
    gate.release()
    hold.wait()
    victim.kill()
    hold.drop()
    assert_issued_once(authority, survivor)
    assert authority.count("new_order") == 1


def test_instances_share_a_back_off(twostep, pebble):
    authority = pebble()
    authority.intercept("new_order", problem("rateLimited", "later", 429, {"Retry-After": DAY}))
    proxies = [twostep(authority.config("a.test", challenges=[])) for _ in range(2)]
    first, second = (proxy.wait_for_acme_failure("a.test") for proxy in proxies)
    assert first == second and authority.count("new_order") == 1
