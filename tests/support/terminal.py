"""stacktap top in a real terminal, which tmux provides."""

import re
import shlex

from support.harness import STACKTAP, wait_until


class Terminal:
    def __init__(self, cgroup, folder, *arguments, redirect="", interval="100ms"):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", folder / "tmux"]
        self._cgroup = cgroup
        command = shlex.join(
            map(
                str,
                [
                    STACKTAP,
                    "top",
                    "-F",
                    999,
                    *(["--interval", interval] if interval else []),
                    *arguments,
                ],
            )
        )
        command += redirect
        script = f"trap : INT; stty -g > before; {command}; s=$?; stty -g > after; echo ended $s"
        self.tmux(
            "new-session",
            "-d",
            "-x110",
            "-y24",
            "-c",
            folder,
            "env",
            "LC_ALL=C.UTF-8",
            "sh",
            "-c",
            f"{script}; cat",
        )

    def tmux(self, *arguments):
        outcome = self._cgroup.run(*self._tmux, *arguments)
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.M))

    def press(self, keys, pattern):
        self.tmux("send-keys", *keys.split())
        return self.wait_for(pattern)

    def wait_for_names(self, condition):
        """A screen can be caught half drawn, so its rows are waited for as well."""
        row = re.compile(r"%  [| ]+(\S+)$", re.M)
        wait_until(lambda: condition(set(row.findall(self.tmux("capture-pane", "-p")))))

    def select(self, name):
        """Only while paused, when rows keep their places."""
        lines = self.wait_for(f"  {name}$").string.splitlines()[4:]
        row = next(n for n, line in enumerate(lines) if line.endswith(f"  {name}"))
        self.tmux("send-keys", "Home", *["Down"] * row)
