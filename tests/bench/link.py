"""Two network namespaces, joined by a link that delays and loses packets.

Needs root, and Debian's iproute2, nftables, vde-switch and vde-wirefilter.
"""

import ctypes
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

SERVER, CLIENT = "192.0.2.1", "192.0.2.2"
CLONE_NEWNET = 0x40000000


def wait_until(condition, what):
    deadline = time.monotonic() + 20
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.05)


def enter_new_namespace():
    """Leaves this process with nothing but a loopback device."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
        raise SystemExit("cannot make a network namespace; run this as root")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


class Link:
    """This process moves to the end whose address is `here`.

    `in_client` and `in_server` are the prefixes that run a command at each end.
    """

    def __init__(self, stack, round_trip_ms, here):
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        enter_new_namespace()
        os.nice(-15)  # Other work on the machine would delay the simulated wire.
        holder = self.start("unshare --net sh -c", "ip link set lo up; touch ready; exec sleep infinity")
        wait_until((self.folder / "ready").exists, "the second namespace")
        self._make_link(round_trip_ms)
        self.run(f"ip link set far netns {holder.pid}")
        near, far = ("", "near"), (f"nsenter --net=/proc/{holder.pid}/ns/net ", "far")
        ends = {CLIENT: far, SERVER: far} | {here: near}
        self.in_client, _ = ends[CLIENT]
        self.in_server, self.server_device = ends[SERVER]
        for address, (side, device) in ends.items():
            self.run(f"{side}ip address add {address}/24 dev {device}")
            self.run(f"{side}ip link set {device} up mtu 1500")
            self.run(f"{side}sysctl -qw net.ipv4.tcp_no_metrics_save=1")  # Keeps trials independent.

    def run(self, words, *more):
        subprocess.run([*words.split(), *more], cwd=self.folder, check=True)

    def start(self, words, *more):
        process = subprocess.Popen(
            [*words.split(), *more], cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def set_path(self, loss_percent, congestion):
        """Packets are dropped at random as they arrive, in both directions."""
        self.run(f"{self.in_server}ip route replace {CLIENT} dev {self.server_device} congctl {congestion}")
        rule = f'iifname != "lo" numgen random mod 1000 < {round(loss_percent * 10)} drop;' * bool(
            loss_percent
        )
        table = f"table ip loss {{ chain input {{ type filter hook input priority 0; {rule} }}; }}"
        for side in self.in_client, self.in_server:
            self.run(f"{side}nft flush ruleset")
            self.run(f"{side}nft", table)

    def _make_link(self, round_trip_ms):
        if not round_trip_ms:
            self.run("ip link add near type veth peer name far")
            return
        for device in "near", "far":
            self.run(f"ip tuntap add {device} mode tap")
            self.run(f"ip link set {device} up txqueuelen 20000")
        self.start(f"vde_switch --hub --tap near --sock {self.folder}/switch")
        wait_until((self.folder / "switch/ctl").exists, "vde_switch")
        self.start(f"wirefilter -v {self.folder}/switch:tap://far -d {round_trip_ms / 2}")
        show = ["ip", "link", "show", "far"]
        wait_until(lambda: b"LOWER_UP" in subprocess.check_output(show), "wirefilter")


def median_and_p95(values):
    return f"{statistics.median(values):.0f} / {statistics.quantiles(values, n=20)[-1]:.0f}"


# Delays come in whole round trips, so a p95 can jump by one on a single trial. A mean cannot.
def mean_and_margin(values):
    return f"{statistics.mean(values):.0f} ± {2 * statistics.stdev(values) / len(values) ** 0.5:.0f}"


SUMMARIES = {"ms, median / p95": median_and_p95, "ms, mean ± 2 standard errors": mean_and_margin}
