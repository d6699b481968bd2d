"""Making one thing go wrong in a run of stacktap, and judging what came of it."""

import os
import random
import re
import signal
import struct
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from support.harness import STACKTAP, compile_workload

# `make test-faults` sets this. Otherwise, each sweep is a sample.
IS_FULL = os.environ.get("STACKTAP_FAULTS") == "all"

NO_MEMORY, NO_DESCRIPTORS = "memory", "ulimit -n"
CAUSES = {"fail": NO_MEMORY, "starve": NO_MEMORY, "descriptors": NO_DESCRIPTORS}

# Those that docs/limits.md names. Any library may crash in a worker, which only loses its task.
KNOWN_TO_CRASH = "libbpf.", "libc.", "ld-linux"


def build_injector(output):
    return compile_workload("inject", output, "-shared", "-fPIC")


def sample(cases, count, seed, in_full=None):
    """A full sweep takes `in_full` of the cases, or all."""
    count = (in_full or len(cases)) if IS_FULL else count
    return random.Random(str(seed)).sample(sorted(cases), min(count, len(cases)))


def library_of(site):
    """The library that the site is in, but for the C library, or else None."""
    files = (place.rpartition("+")[0] for place in site.split())
    return next((file for file in files if file not in ("", "libc.so.6")), None)


def describe(site):
    """With the program's own places as functions and lines."""

    def name(place):
        command = ["addr2line", "-fse", STACKTAP, f"{int(place, 16) - 1:x}"]
        return ":".join(subprocess.check_output(command, text=True).split()[:2])

    return " < ".join(name(place) if place[0] == "+" else place for place in site.split())


class Fault:
    """What tests/workloads/inject.c is to do, and where. With no place, it lists the sites."""

    def __init__(self, injector, action="fail", at=""):
        self.action, self.at, self._log = action, at, injector.with_suffix(".log")
        self._log.write_bytes(b"")
        self.environment = {
            "LD_PRELOAD": str(injector),
            "INJECT_LOG": str(self._log),
            "INJECT": action if isinstance(action, str) else str(int(action)),
            "INJECT_AT": str(at),
        }

    def read_log(self):
        with open(self._log, "rb") as file:
            self.allocations, length, _ = struct.unpack("=QIi", file.read(16))
            lines = file.read(length).decode().splitlines()
        events = [line.split(" ", 2) for line in lines]
        self.sites = {site for event, _, site in events if event == "site"}
        self.struck = next((site for event, _, site in events if event == "struck"), None)
        self.crashes = [(who, site) for event, who, site in events if event == "crashed"]
        return self


@dataclass
class Outcome:
    status: int = 0
    stderr: str = ""
    facts: set = field(default_factory=set)  # what the outputs say that is the same in every run
    has_losses: bool = False  # that were counted, or told to a client
    was_ready: bool = False  # so that there is something to save

    @property
    def complaints(self):
        lines = re.findall(r"^stacktap: (.*)", self.stderr, re.M)
        return [line for line in lines if not line.startswith("listening on")]

    @property
    def errors(self):
        return [line for line in self.complaints if not line.startswith("warning:")]


class SilentDifference(AssertionError):
    pass


def judge_result(outcome, clean):
    if outcome.facts == clean.facts:
        return "unharmed"
    is_counted = outcome.has_losses and outcome.facts < clean.facts
    if is_counted or set(outcome.complaints) - set(clean.complaints):
        return "loss told"
    raise SilentDifference(
        f"it lacks {clean.facts - outcome.facts}, and has {outcome.facts - clean.facts}"
    )


def confirmed(verdict, run, clean):
    """A fault has the same effect again. A run so short that chance left a gap in it does not."""
    try:
        return verdict(clean)
    except SilentDifference:
        return verdict(run())


def judge_shortage(outcome, clean, cause):
    if not outcome.status:
        return judge_result(outcome, clean)
    assert outcome.status in (1, 125), f"status {outcome.status}"
    assert any(re.search(cause, line) for line in outcome.errors), outcome.stderr
    return "clear error"


def judge_signal(outcome, number):
    if outcome.status == -number:
        assert number == signal.SIGKILL or not outcome.was_ready, "it has saved nothing"
        return "ended at once"
    assert outcome.status in (0, 128 + number), f"status {outcome.status}"
    assert not outcome.errors and not any("name" in line for line in outcome.complaints)
    return "stopped in order"


def is_librarys_crash(fault, who, site):
    """Its own allocation has failed. Of the C library's, one counts only within the same call."""
    if fault.action not in ("fail", "starve") or not fault.struck or site[0] == "+":
        return False
    if who == "main" and not (library_of(site) or "libc.").startswith(KNOWN_TO_CRASH):
        return False
    if library_of(site):
        return library_of(fault.struck) or fault.action == "starve"
    return re.search(r" \+\w+", site)[0] == re.search(r"(^| )\+\w+", fault.struck)[0]


def judge(fault, outcome, clean):
    """Returns the kind of the outcome, if it is one of those allowed."""
    for who, site in fault.crashes:
        assert is_librarys_crash(fault, who, site), f"the {who} process crashed in {describe(site)}"
        if who == "main":
            return f"crash in {describe(site)}"
    if outcome.status == 127 and "thread-local data: ABORT" in outcome.stderr:
        return "crash in the dynamic loader"
    if not fault.struck:
        assert outcome.status == 0
        return "not reached"
    if fault.action in CAUSES:
        # Libraries often report another cause, which we can only pass on.
        is_hidden = fault.action != "descriptors" and library_of(fault.struck)
        return judge_shortage(outcome, clean, "" if is_hidden else CAUSES[fault.action])
    return judge_signal(outcome, fault.action)


def try_fault(run, injector, action, place, clean):
    fault = Fault(injector, action, place)
    try:
        outcome = run(fault)
        return judge(fault.read_log(), outcome, clean)
    except Exception as error:
        error.add_note(f"{action} at '{place}': {describe(fault.read_log().struck or '')}")
        raise


def sweep(run, injector, action, places, clean):
    """run(fault) gives an Outcome, and asserts that no file is damaged. Returns the verdicts."""
    kinds, failures = Counter(), []
    for place in places:
        try:
            kinds[confirmed(partial(try_fault, run, injector, action, place), run, clean)] += 1
        except Exception as error:
            failures.append(" ".join([*getattr(error, "__notes__", []), f"{error!r:.600}"]))
    print(f"{getattr(action, 'name', action)}: {dict(kinds)}")
    assert not failures, "\n".join([f"{len(failures)} of {len(places)} went wrong:", *failures])
    return kinds
