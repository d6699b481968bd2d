"""Prints the table of live/test_bpf_budget.py, from Linux 6.1. Usage: budget.py amd64|arm64"""

import sys
import tempfile
from pathlib import Path

from support.qemu import AMD64, ARM64, Guest, Machine

test = "live/test_bpf_budget.py::test_programs_are_within_their_budgets"
machine = Machine({"amd64": AMD64, "arm64": ARM64}[sys.argv[1]], "6.1")
with tempfile.TemporaryDirectory() as folder:
    guest = Guest(machine, Path(folder) / "guest", [test.partition("::")[0]])
    try:
        ((_, outcome, details),) = guest.run(test)
    finally:
        guest.stop()
print(details)
sys.exit(outcome != "passed")
