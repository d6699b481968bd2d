"""Headless Chromium, driven through its DevTools pipe with real mouse and key events."""

import fcntl
import itertools
import json
import os
import select
import shutil
import subprocess

from support.harness import PATIENCE

FLAGS = [
    *("--headless", "--remote-debugging-pipe", "--no-first-run", "--disable-extensions"),
    *("--disable-gpu", "--disable-dev-shm-usage", "--disable-smooth-scrolling"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *(
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--force-color-profile=srgb",
    ),
    # The browser's own interface and caches would add half to the time that a page takes.
    *("--disable-software-rasterizer", "--disable-gpu-compositing"),
    "--disable-features=BackForwardCache,SpareRendererForSitePerProcess,"
    "InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup",
]

KEY_CODES = {
    **{"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "PageUp": 33, "PageDown": 34},
    **{"End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40},
}

TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    def __init__(self, folder):
        program = shutil.which("chromium")
        assert program, "chromium is not on PATH; run scripts/install-deps.sh test"
        (commands, self._commands), (self._replies, replies) = os.pipe(), os.pipe()

        def number_pipes():
            ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in (commands, replies)]
            os.dup2(ends[0], 3)
            os.dup2(ends[1], 4)

        self._log = folder / "log"
        flags = [*FLAGS, f"--user-data-dir={folder}/data"]
        with open(self._log, "w") as log:
            self._process = subprocess.Popen(
                [program, *flags, *(["--no-sandbox"] if os.geteuid() == 0 else [])],
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log},
                **{"preexec_fn": number_pipes, "close_fds": False},
                env=os.environ | {"HOME": str(folder)},
            )
        os.close(commands)
        os.close(replies)
        self._ids, self._buffer, self.events = itertools.count(1), bytearray(), []

    def receive(self):
        while (end := self._buffer.find(0)) < 0:
            assert select.select([self._replies], [], [], PATIENCE)[0], "Chromium hangs"
            data = os.read(self._replies, 1 << 20)
            assert data, f"Chromium has ended: {self._log.read_text()}"
            self._buffer += data
        message = json.loads(self._buffer[:end])
        del self._buffer[: end + 1]
        if "method" in message:
            assert message["method"] != "Inspector.targetCrashed"
            self.events.append(message)
        return message

    def call(self, method, session=None, **params):
        request = {"id": next(self._ids), "method": method, "params": params}
        request |= {"sessionId": session} if session else {}
        os.write(self._commands, json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != request["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def close(self):
        """Chromium ends when its pipe does."""
        os.close(self._commands)
        self._process.wait(PATIENCE)
        os.close(self._replies)


class Tab:
    def __init__(self, browser):
        self._browser = browser
        target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        attached = browser.call("Target.attachToTarget", targetId=target, flatten=True)
        self._session = attached["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self._loads = itertools.count()

    def call(self, method, **params):
        return self._browser.call(method, self._session, **params)

    def events(self, *methods):
        """Those since the last open()."""
        return [event["params"] for event in self._browser.events if event["method"] in methods]

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme="light", motion=False):
        wishes = {"color-scheme": scheme, "reduced-motion": "no-preference" if motion else "reduce"}
        features = [{"name": f"prefers-{name}", "value": value} for name, value in wishes.items()]
        self.call("Emulation.setEmulatedMedia", features=features)

    def open(self, path, fragment=""):
        """The query makes it a fresh load, even of the same file."""
        self.visit(f"{path.as_uri()}?{next(self._loads)}#{fragment}")

    def visit(self, url):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=0, y=0)
        self._browser.events.clear()
        started = self.call("Page.navigate", url=url)
        end = {"name": "load", "loaderId": started["loaderId"]}.items()
        while not any(end <= event.items() for event in self.events("Page.lifecycleEvent")):
            self._browser.receive()
        self.settle()

    def evaluate(self, code):
        reply = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, code):
        """Evaluates code for each element `e` that is displayed."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(e => e.checkVisibility()).map(e => {code})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def rect(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")[0]

    def settle(self):
        """Waits until what was asked for so far has been drawn."""
        self.evaluate(TWO_FRAMES)

    def move(self, x, y):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def click_at(self, x, y):
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def drag(self, start, end, modifiers=0):
        for kind, (x, y) in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            where = {"x": x, "y": y, "modifiers": modifiers}
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **where)

    def choose(self, selector, value):
        self.each(
            selector,
            f"(e.value = '{value}', setTimeout(() => e.dispatchEvent(new Event('change'))))",
        )

    def middle(self, selector):
        rect = self.rect(selector)
        return rect["x"] + rect["width"] / 2, rect["y"] + rect["height"] / 2

    def click(self, selector):
        self.click_at(*self.middle(selector))

    def wheel(self, selector, pixels):
        x, y = self.middle(selector)
        self.call("Input.dispatchMouseEvent", type="mouseWheel", x=x, y=y, deltaX=0, deltaY=pixels)

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)
