"""Runs the fuzzer. As a script, for `make fuzz`: fuzzing.py FUZZER SECONDS [TARGET...]"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from seeds import SEEDS

from support.harness import BUILD

QUICK_FUZZER = BUILD / "fuzz-O0" / "fuzzer"


def targets(fuzzer):
    return subprocess.check_output([fuzzer], text=True).split()


def prepare(fuzzer, target, folder):
    """Writes the target's seeds to `folder`, and returns the command that starts from them."""
    work = folder / "work"
    work.mkdir(parents=True)
    paths = []
    for number, seed in enumerate(SEEDS[target](work)):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(seed)
    shutil.rmtree(work)
    (folder / "list").write_text(",".join(map(str, paths)))
    longest = max(4096, *(path.stat().st_size for path in paths))
    flags = f"-seed_inputs=@{folder}/list", f"-max_len={longest}", "-print_final_stats=1"
    # No input of this size has a good reason for a larger block.
    return [fuzzer, f"--target={target}", *flags, "-malloc_limit_mb=300", "-reload=0"]


def main(fuzzer, seconds, *chosen):
    fuzzer, failed = Path(fuzzer).resolve(), []
    if unknown := set(chosen) - set(targets(fuzzer)):
        sys.exit(f"there is no target {min(unknown)}; choose from {' '.join(targets(fuzzer))}")
    for target in chosen or targets(fuzzer):
        folder = fuzzer.parent / "runs" / target
        shutil.rmtree(folder / "seeds", ignore_errors=True)
        command = prepare(fuzzer, target, folder / "seeds")
        (folder / "corpus").mkdir(exist_ok=True)
        command += [f"-max_total_time={seconds}", "-timeout=30", f"-artifact_prefix={folder}/"]
        print(f"{target}: the log is {os.path.relpath(folder)}/log", flush=True)
        with open(folder / "log", "w") as log:
            if subprocess.run([*command, folder / "corpus"], stderr=log, check=False).returncode:
                failed.append(target)
    if failed:
        sys.exit(f"there are findings in: {' '.join(failed)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
