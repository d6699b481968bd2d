"""A short run of each fuzz target, with the same inputs every time, however slow the machine."""

import subprocess

import pytest
from fuzzing import QUICK_FUZZER, prepare, targets
from seeds import SEEDS

from support.harness import PATIENCE

RUNS = 500

# The values that were compared include addresses, which differ from run to run.
REPEATABLE = "-seed=1", f"-runs={RUNS}", "-timeout=0", "-use_cmp=0", "-use_memmem=0"

# Leaks are then looked for once, at the end. On arm64 each look takes seconds.
REPEATABLE += ("-detect_leaks=0",)


def test_every_target_has_seeds():
    assert sorted(targets(QUICK_FUZZER)) == sorted(SEEDS)


@pytest.mark.parametrize("target", SEEDS)
@pytest.mark.slow
def test_short_run_finds_nothing(target, tmp_path):
    command = [*prepare(QUICK_FUZZER, target, tmp_path), *REPEATABLE]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=PATIENCE)
    log = run.stderr.decode(errors="backslashreplace")
    assert run.returncode == 0 and f"Done {RUNS} runs" in log, log[-6000:]
