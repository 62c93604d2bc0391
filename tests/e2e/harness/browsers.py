"""Headless Chromium and Firefox, kept on loopback and driven alike through WebDriver BiDi."""

import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess

import pytest
import websocket
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from .support import PATIENCE, free_port, is_refused, wait_until

DESKTOP, PHONE = {"width": 1240, "height": 900}, {"width": 360, "height": 740}
SLOW_START = 6 * PATIENCE

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    *["--no-sandbox"] * (os.geteuid() == 0),
    # Keep it on loopback.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    # Over QUIC it would try only ::1 for localhost.
    "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

FIREFOX_PREFERENCES = {
    # Keep it on loopback: it can resolve no name, and has nothing to ask of anyone.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "telemetry.fog.test.localhost_port": -1,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    # Start no process that no page needs.
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtabpage.enabled": False,
}


class BrowserError(Exception):
    """The browser refused a command, or a script threw."""


class Browser:
    """One tab. `errors` holds what its pages have thrown or logged since `open`."""

    def __init__(self, port, path):
        connection = socket.create_connection(("127.0.0.1", port))
        self._socket = websocket.create_connection(
            f"ws://127.0.0.1:{port}{path}", SLOW_START, socket=connection, suppress_origin=True
        )
        self._ids = itertools.count(1)
        self.errors = []

    def attach(self):
        # In Firefox's first tab, the keyboard stays with the address bar.
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", events=["log.entryAdded"])
        return self

    def call(self, method, **parameters):
        """Sends a command of WebDriver BiDi and returns its result."""
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv())).get("id") != number:
            if message.get("method") == "log.entryAdded":
                self.errors.append(message["params"]["text"])
        if "error" in message:
            raise BrowserError(f"{method}: {message['message']}")
        return message["result"]

    def hasten_timers(self, factor):
        """Shortens each `setTimeout` of the pages that are opened from now on."""
        script = f"() => {{ const usual = setTimeout; setTimeout = (act, ms) => usual(act, ms / {factor}); }}"
        self.call("script.addPreloadScript", functionDeclaration=script)

    def open(self, url):
        self.errors.clear()
        self.call("browsingContext.navigate", context=self.context, url=url, wait="complete")

    @contextlib.contextmanager
    def trusting_anyone(self):
        """Meanwhile it uses another tab, whose user has clicked through every warning about a certificate."""
        user = self.call("browser.createUserContext", acceptInsecureCerts=True)["userContext"]
        usual = self.context
        self.context = self.call("browsingContext.create", type="tab", userContext=user)["context"]
        try:
            yield
        finally:
            self.context = usual
            self.call("browser.removeUserContext", userContext=user)
            self.call("browsingContext.activate", context=usual)

    def resize(self, viewport):
        self.call("browsingContext.setViewport", context=self.context, viewport=viewport)
        wait_until(lambda: self.evaluate("innerWidth") == viewport["width"], "the window's new size")

    def evaluate(self, expression):
        """The value of a JavaScript expression, by way of JSON."""
        outcome = self.call(
            "script.evaluate",
            expression=f"JSON.stringify(({expression}) ?? null)",
            target={"context": self.context},
            awaitPromise=False,
        )
        if outcome["type"] != "success":
            raise BrowserError(outcome["exceptionDetails"]["text"])
        return json.loads(outcome["result"]["value"])

    def texts(self, selector):
        """The words of each matching element that is rendered, with single spaces between them."""
        shown = f"[...document.querySelectorAll({selector!r})].filter((each) => each.checkVisibility())"
        return [" ".join(text.split()) for text in self.evaluate(f"{shown}.map((each) => each.innerText)")]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def wait_for(self, selector, pattern):
        """Waits until the regular expression is found in the elements' text, and returns the match."""
        __tracebackhide__ = True
        try:
            return wait_until(lambda: re.search(pattern, self.text(selector)))
        except pytest.fail.Exception:
            pytest.fail(f"{pattern!r} is not in {self.text(selector)!r}; {self.errors}", pytrace=False)

    def click(self, selector):
        """Scrolls to the first matching element and clicks it with the mouse."""
        self.evaluate(f"document.querySelector({selector!r}).scrollIntoView({{block: 'center'}})")
        locator = {"type": "css", "value": selector}
        node = self.call("browsingContext.locateNodes", context=self.context, locator=locator)["nodes"][0]
        origin = {"type": "element", "element": {"sharedId": node["sharedId"]}}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    def press(self, keys):
        """Presses and releases each key in turn."""
        self._act("key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")])

    def close(self):
        self._socket.shutdown()

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.call("input.performActions", context=self.context, actions=[source])


@contextlib.contextmanager
def chromium(folder):
    """Gives a Browser that prefers light colours."""
    options = webdriver.ChromeOptions()
    for flag in *CHROMIUM_FLAGS, f"--user-data-dir={folder}":
        options.add_argument(flag)
    options.set_capability("webSocketUrl", True)
    options.ignore_local_proxy_environment_variables()
    service = Service(shutil.which("chromedriver"), port=free_port())
    with (
        webdriver.Chrome(options=options, service=service) as driver,
        contextlib.closing(Browser(service.port, f"/session/{driver.session_id}")) as browser,
    ):
        yield browser.attach()


@contextlib.contextmanager
def firefox(folder):
    """Gives a Browser that prefers dark colours."""
    preferences = FIREFOX_PREFERENCES | {"layout.css.prefers-color-scheme.content-override": 0}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (folder / "user.js").write_text("".join(lines))
    port = free_port()
    command = [
        "firefox-esr",
        "--headless",
        "--no-remote",
        "--profile",
        folder,
        f"--remote-debugging-port={port}",
    ]
    # With this set, it aborts sooner than connect to another machine.
    environment = os.environ | {"HOME": str(folder), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    process = subprocess.Popen([*command, "about:blank"], env=environment, process_group=0)
    try:
        wait_until(lambda: not is_refused(port) or process.poll() is not None, "Firefox", SLOW_START)
        with contextlib.closing(Browser(port, "/session")) as browser:
            browser.call("session.new", capabilities={})
            yield browser.attach()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
