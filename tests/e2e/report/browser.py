"""Drives headless Chromium through the DevTools protocol on a pipe, which needs no package and opens no port."""

import json
import os
import select
import shutil
import subprocess
import time

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
PATIENCE_SECONDS = 120
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    """One tab. `events` holds all that it has told since the last `open`."""

    def __init__(self, profile):
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []  # It does not start as root otherwise.
        # Chromium reads commands from descriptor 3 and answers on 4.
        redirect = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh"]
        self._process = subprocess.Popen(
            [*redirect, CHROMIUM, *FLAGS, *sandbox, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._unread = b""
        self._last_id = 0
        self._session = {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(PATIENCE_SECONDS)
        finally:
            self._process.kill()
            self._process.stdout.close()

    def call(self, method, **params):
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in message, message
        return message["result"]

    def open(self, path, width=1280):
        """Returns once the page has drawn its report."""
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=1000, deviceScaleFactor=1, mobile=False)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.told("Page.loadEventFired"):
            self._receive()
        self.wait_until("document.querySelector('main').ariaBusy === 'false'")

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.evaluate(condition):
            assert not self.told("Runtime.exceptionThrown")
            assert time.monotonic() < deadline, condition
            self.evaluate(TWO_FRAMES)
        self.evaluate(TWO_FRAMES)

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def click(self, selector, across=0.5):
        """Clicks with the mouse, at this part of the element's width."""
        box = self.evaluate(
            f"{{ const found = document.querySelector({json.dumps(selector)});"
            "found.scrollIntoView({block: 'center'}); found.getBoundingClientRect().toJSON() }"
        )
        point = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)
        self.evaluate(TWO_FRAMES)

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => e.textContent)")

    def told(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def _receive(self):
        while b"\0" not in self._unread:
            ready, _, _ = select.select([self._process.stdout], [], [], PATIENCE_SECONDS)
            chunk = os.read(self._process.stdout.fileno(), 1 << 20) if ready else b""
            assert chunk, "Chromium stopped answering"
            self._unread += chunk
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        assert message.get("method") != "Page.javascriptDialogOpening", message
        return message
