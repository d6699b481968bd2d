"""Headless Firefox, driven through its Marionette port with real mouse and key events."""

import contextlib
import json
import os
import socket
import subprocess
from base64 import b64decode

from support.harness import PATIENCE, wait_until

# It gets no names and no proxy, so it can reach nothing.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}
PREFERENCES |= {"network.manage-offline-status": False, "ui.prefersReducedMotion": 1}


class Firefox:
    def __init__(self, folder):
        lines = (
            f"user_pref({json.dumps(key)}, {json.dumps(value)});\n"
            for key, value in PREFERENCES.items()
        )
        (folder / "user.js").write_text("".join(lines))
        command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, env=os.environ | {"HOME": str(folder)}, **quiet)
        port = folder / "MarionetteActivePort"
        wait_until(lambda: port.exists() and port.read_text())
        self._socket = socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE)
        self._stream = self._socket.makefile("rb")
        self._receive()
        self.call("NewSession")
        self.call("SetWindowRect", width=1440, height=900)

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **parameters):
        request = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._socket.sendall(b"%d:%s" % (len(request), request))
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def evaluate(self, code):
        return self.call("ExecuteScript", script=f"return {code}")["value"]

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(e => e.checkVisibility()).map(e => e.textContent)")

    def drag(self, selector, start, end):
        """The ends are a share of the element's width, and pixels from its top."""
        rect = self.evaluate(
            f"document.querySelector('{selector}').getBoundingClientRect().toJSON()"
        )
        moves = [
            {
                "type": "pointerMove",
                "x": int(rect["x"] + x * rect["width"]),
                "y": int(rect["y"] + y),
            }
            for x, y in (start, end)
        ]
        steps = [
            moves[0],
            {"type": "pointerDown", "button": 0},
            moves[1],
            {"type": "pointerUp", "button": 0},
        ]
        self.call("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def press(self, keys):
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": steps}])

    def screenshot(self):
        return b64decode(self.call("TakeScreenshot")["value"])

    def close(self):
        self._socket.close()
        self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(PATIENCE)
