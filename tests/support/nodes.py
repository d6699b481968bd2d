"""The Node.js versions to test: the machine's own, and those that install-deps.sh provides."""

import functools
import json
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import BUILD, WORKLOADS
from support.runtimes import version_marks

SCRIPTS = WORKLOADS / "node"
PACKAGES = BUILD / "node" / "node_modules"


@dataclass
class Node:
    program: Path

    @functools.cached_property
    def version(self):
        return int(subprocess.check_output([self.program, "-v"])[1:].split(b".")[0])

    def run(self, *words):
        """The command for those words, in which a script of workloads/node/ needs no folder."""
        if "--no-maglev" in words and self.version < 20:
            words = [word for word in words if word != "--no-maglev"]
        return [self.program, *(SCRIPTS / w if is_workload(w) else w for w in words)]

    @property
    def v8_file(self):
        """The library that holds V8, or else the program."""
        script = "fs.readFileSync('/proc/self/maps', 'utf8').match(/\\/.*libnode.*/)?.[0] ?? ''"
        found = subprocess.check_output([self.program, "-p", script], text=True).strip()
        return Path(found or self.program)


def is_workload(word):
    return isinstance(word, str) and word.endswith(".js") and (SCRIPTS / word).is_file()


SYSTEM = Node(Path(shutil.which("node") or "/usr/bin/node").resolve())
NODES = {"system": SYSTEM}
NODES |= {str(v): Node(BUILD / f"nodejs/{v}/bin/node") for v in (18, 20, 22, 24, 26)}


def on_nodes(names, in_ci=("26",)):
    """Runs a test with each of those as `node`."""
    cases = [
        pytest.param(NODES[name], id=name, marks=version_marks(NODES[name].program, name in in_ci))
        for name in names
    ]
    return pytest.mark.parametrize("node", cases)


each_node = on_nodes(NODES)
newest_node = on_nodes(["26"])
systems_node = on_nodes(["system"], in_ci=["system"])
each_node_and_two_in_ci = on_nodes(NODES, in_ci=["system", "26"])


def line_of(file, text):
    lines = (SCRIPTS / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def is_whole(sample):
    return not sample.marker and bool({"__libc_start_main", "start_thread"} & {*sample.names[:2]})


def with_other_v8(node, copy):
    """The start of a command that runs with `copy` in place of the file that holds V8."""
    return ["unshare", "-m", "sh", "-ec", f'mount --bind {copy} {node.v8_file}; exec "$@"', "sh"]


def typescript_work():
    """The compiler checks a project of 400 files and 100,000 lines. It finds fault, and says so."""
    files = sorted(PACKAGES.glob("eslint/lib/*/*.js"))
    options = "--allowJs --checkJs --noEmit --target es2022 --module node16 --skipLibCheck"
    return [PACKAGES / "typescript/lib/tsc.js", *options.split(), *files]


def profiled_stacks(path):
    """Each stack that `node --cpu-prof` has written there: its functions, and its count.

    A function is its name and its file's name. An anonymous one is named as stacktap names it.
    """
    profile = json.loads(path.read_text())
    nodes = {node["id"]: node for node in profile["nodes"]}
    parents = {child: key for key, node in nodes.items() for child in node.get("children", [])}
    for key, count in Counter(profile["samples"]).items():
        stack, at = [], key
        while at in parents:
            frame, at = nodes[at]["callFrame"], parents[at]
            file = frame["url"].rsplit("/", 1)[-1]
            anonymous = f"(anonymous {file}:{frame['lineNumber'] + 1})"
            stack += [(frame["functionName"] or anonymous, file)] * bool(file)
        yield stack[::-1], count
