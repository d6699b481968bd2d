"""The peer that Java profiles are compared with. It is a library that runs inside the JVM."""

import platform
import zipfile
from collections import Counter

from support.jdks import JARS, methods, stable_name

# With the option "ann", each Java frame ends with its tier.
TIERS = "_[j]", "_[i]", "_[0]", "_[1]"


def shares(stacks):
    """Each method's share of the stacks, and its share of their innermost methods.

    The peer writes its profile while the JVM exits, and does not sample itself doing so.
    """
    stacks = [(s, count) for s, count in stacks if s and "java.lang.System.exit" not in s]
    weight = 100 / sum(count for _, count in stacks)
    anywhere, innermost = Counter(), Counter()
    for stack, count in stacks:
        anywhere.update(dict.fromkeys(stack, count * weight))
        innermost[stack[-1]] += count * weight
    return anywhere, innermost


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
        """Our totals less its own, in points, for its 20 hottest methods by total and by self."""
        ours, _ = shares((methods(sample), sample.count) for sample in samples)
        theirs, own_time = shares(self.stacks())
        hottest = theirs.most_common(20) + own_time.most_common(20)
        return {name: ours[name] - theirs[name] for name, _ in hottest}
