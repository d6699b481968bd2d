"""The peer that Java profiles are compared with. It is a library that runs inside the JVM."""

import platform
import zipfile

from support.frames import differences, functions
from support.jdks import JARS, stable_name

# With the option "ann", each Java frame ends with its tier.
TIERS = "_[j]", "_[i]", "_[0]", "_[1]"


def before_exit(stacks):
    """The peer writes its profile while the JVM exits, and does not sample itself doing so."""
    return [(stack, count) for stack, count in stacks if "java.lang.System.exit" not in stack]


class AsyncProfiler:
    def __init__(self, folder):
        machine = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
        with zipfile.ZipFile(JARS / "async-profiler.jar") as jar:
            self.library = jar.extract(f"linux-{machine}/libasyncProfiler.so", folder)
        self.output = folder / "async-profiler.txt"

    def settings(self, interval):
        return f"start,event=cpu,interval={interval},collapsed,ann,file={self.output}"

    def option(self, interval):
        """Has the JVM run it from start to exit."""
        return f"-agentpath:{self.library}={self.settings(interval)}"

    def stacks(self):
        for line in self.output.read_text().splitlines():
            stack, count = line.rsplit(" ", 1)
            yield [stable_name(n[:-4]) for n in stack.split(";") if n.endswith(TIERS)], int(count)

    def differences(self, samples):
        ours = ((functions(sample), sample.count) for sample in samples)
        return differences(before_exit(ours), before_exit(self.stacks()))
