"""`make soak` takes half an hour. These keep it able to run, and to fail."""

import random
import subprocess
import sys

from soak.run import GROWTH_ALLOWED, is_flat
from support.harness import ROOT


def test_a_short_soak_adds_up():
    command = [sys.executable, "-B", ROOT / "tests" / "soak" / "run.py", "3"]
    outcome = subprocess.run(command, capture_output=True, text=True)

    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert outcome.stdout.count("\nok ") == 7


def test_the_rule_tells_a_slow_leak_from_warming_up_and_noise():
    noise = random.Random(1)
    level = [min(second, 500) * 20 + noise.randrange(2000) for second in range(1800)]
    leaking = [kib + 1.5 * second for second, kib in enumerate(level)]

    assert is_flat(level, GROWTH_ALLOWED["RSS (KiB)"])
    assert not is_flat(leaking, GROWTH_ALLOWED["RSS (KiB)"])
