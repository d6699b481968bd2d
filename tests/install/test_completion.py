"""Completion, by keys that are typed at the real bash and zsh."""

import os
import pty
import select
import subprocess

import pytest

from support.harness import PATIENCE
from support.installing import COMMANDS, flags_of

PROMPT = "ready>"

# In both, Ctrl-T then inserts all that Tab would offer.
SETUP = {
    "bash": """
        XDG_DATA_DIRS={prefix}/share
        . /usr/share/bash-completion/bash_completion
        bind '"\\C-t": insert-completions'
    """,
    "zsh": """
        fpath=({prefix}/share/zsh/site-functions $fpath)
        autoload -U compinit && compinit -u -D
        insert_all() {{ _main_complete; compstate[insert]=all }}
        zle -C insert-all complete-word insert_all
        bindkey -e && bindkey '^T' insert-all
    """,
}
COMMAND = {"bash": ["bash", "--norc", "--noprofile"], "zsh": ["zsh", "-f"]}


class Shell:
    def __init__(self, name, prefix, home):
        self._home = home
        self._terminal, slave = pty.openpty()
        self._process = subprocess.Popen(
            ["setsid", "--ctty", *COMMAND[name]],
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
            cwd=home / "work",
            env={"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": home, "TERM": "vt100"},
        )
        os.close(slave)
        (home / "setup").write_text(SETUP[name].format(prefix=prefix) + f"\nPS1='{PROMPT}'\n")
        self._type(". ~/setup")

    def _type(self, keys):
        """Waits for the prompt after the line's output, since editing may also draw one."""
        os.write(self._terminal, f"{keys}; echo done$((1+1))\n".encode())
        seen = b""
        while PROMPT.encode() not in seen.partition(b"done2")[2]:
            assert select.select([self._terminal], [], [], PATIENCE)[0], seen
            seen += os.read(self._terminal, 65536)

    def offers(self, line):
        """The words that could take the place of the line's last."""
        self._type(f"{line}\x14\x01echo >~/line \x05")
        words = (self._home / "line").read_text().split()[line.count(" ") :]
        return {word.rstrip("=/") for word in words}

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)


@pytest.fixture(scope="module", params=SETUP)
def shell(request, prefix, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    (home / "work/a-folder").mkdir(parents=True)
    (home / "work/a.pb.gz").touch()
    started = Shell(request.param, prefix, home)
    yield started
    started.close()


def test_every_flag_is_offered(shell):
    for command in COMMANDS:
        assert shell.offers(f"stacktap {command} --") == flags_of(command) | {"--help"}


def test_words_are_offered_by_their_place(shell):
    files = {"a-folder", "a.pb.gz"}
    for line, expected in {
        "stacktap ": set(COMMANDS),
        "stacktap --v": {"--version"},
        "stacktap record --mode ": {"cpu", "off-cpu", "wall", "heap"},
        "stacktap record --mode=w": {"--mode=wall"},
        "stacktap record -d 5 -o ": files,
        "stacktap record -d ": set(),
        "stacktap record --debug-dir ": {"a-folder"},
        "stacktap record --user nobod": {"nobody"},
        "stacktap record --label a=b -- stacktap-ro": {"stacktap-rotate.sh"},
        "stacktap trace main -- stacktap doc": {"doctor"},
        "stacktap report --lines a.pb.gz a": files,
        "stacktap ctl --control x s": {"status", "snapshot", "stop"},
        "stacktap ctl re": {"resume"},
        "stacktap ctl pause ": set(),
    }.items():
        offered = shell.offers(line)
        # Where nothing else fits, zsh offers the flags.
        assert {w for w in offered if w[0] != "-" or w in expected} == expected, line
