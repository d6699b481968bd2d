"""report on real captures: against the real pprof, and naming them afterwards."""

import gzip
import shutil
import subprocess

import pytest

from support.harness import wait_until
from support.pprof_build import Builder, File, Place
from support.reports import contents, folded, our_top, pprof_top, report, run_report


def test_pprof_agrees_on_our_captures(record, workload, folder):
    paths = [folder / "1.pb.gz", folder / "2.pb.gz"]
    for path in paths:
        record("-o", path, "--", workload("shares", "-g"), 0.3)
    assert len(our_top(paths[0])[1]) > 5

    for ours, theirs in [
        ([], []),
        (["--lines"], ["-lines"]),
        (["--focus=main", "--ignore=clock"], ["-focus=main", "-ignore=clock"]),
        (
            ["--tag=process=^sha", "--tagroot=cgroup,thread"],
            ["-tagfocus=process=^sha", "-tagroot=cgroup,thread"],
        ),
        (["--base", paths[0]], ["-diff_base", paths[0]]),
    ]:
        assert our_top(*ours, *paths) == pprof_top(*theirs, *paths), ours
    again = report("--format=pprof", paths[0], text=False, errors=None)
    assert contents(gzip.decompress(again)) == contents(gzip.decompress(paths[0].read_bytes()))


def split_off_debug_file(program, folder, name):
    """Returns a stripped copy, and leaves the debug data in folder/debug/NAME."""
    notes = subprocess.run(["readelf", "-n", program], capture_output=True, text=True, check=True)
    build_id = notes.stdout.split("Build ID: ")[1].split()[0]
    debug = folder / "debug" / name.format(f"{build_id[:2]}/{build_id[2:]}")
    debug.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
    subprocess.run(["strip", "-o", folder / "stripped", program], check=True)
    return folder / "stripped", build_id, debug


def addr2line(program, address):
    lines = subprocess.run(
        ["addr2line", "-fie", program, hex(address)], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    return [
        (name.encode(), int(place.split()[0].rpartition(":")[2]))
        for name, place in zip(lines[::2], lines[1::2], strict=True)
    ]


def frames_in(path, *options, file):
    data = report("--format=pprof", path, *options, text=False, errors=None)
    places = {place for stack, _ in contents(gzip.decompress(data))["samples"] for place in stack}
    return {
        address: [(function[0], line) for function, line, _ in chain]
        for chain, mapping, address, _ in places
        if mapping and mapping[0] == bytes(file)
    }


@pytest.mark.parametrize("name", [".build-id/{}.debug", "any name"])
def test_symbolize_names_a_capture_whose_program_is_gone(record, workload, folder, name):
    program, path = workload("twin", "-g", "-DNAME=hot_work"), folder / "early.pb.gz"
    stripped, build_id, _ = split_off_debug_file(program, folder, name)
    record("-o", path, "--", stripped, 0.2)
    shutil.copy(workload("shares", "-g"), stripped)

    outcome = run_report("--symbolize", path)
    assert "hot_work" not in outcome.stdout and "stripped+0x" in outcome.stdout
    assert f"{stripped}: no file with symbols has the build id {build_id}" in outcome.stderr

    options = ["--symbolize", "--debug-dir", folder / "debug"]
    named = frames_in(path, *options, file=stripped)
    hot = {address: chain for address, chain in named.items() if chain[-1][0] == b"hot_work"}
    assert hot and all(chain == addr2line(program, address) for address, chain in hot.items())
    assert sum(folded(path, *options).values()) == sum(folded(path).values())


@pytest.mark.parametrize("only_debug_file", [False, True])
def test_symbolize_takes_run_time_addresses_from_other_producers(workload, folder, only_debug_file):
    program = workload("twin", "-g", "-DNAME=hot_work")
    _, build_id, debug = split_off_debug_file(program, folder, "twin.debug")
    if not only_debug_file:
        shutil.move(shutil.copy(program, folder / "copy"), debug)
    symbols = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    address = next(
        int(line.split()[0], 16) for line in symbols.splitlines() if line.endswith(" hot_work")
    )

    with subprocess.Popen([program, "1000"]) as process:
        maps = wait_until(lambda: code_mappings(process.pid, program))
        process.kill()
    base, (start, limit, offset) = maps
    mapping = File("/gone", build_id, start, limit, offset, has_functions=False)
    Builder().add([Place((), mapping, base + address)], 1, 1).write(folder / "bare")

    assert folded(folder / "bare") == {"[gone]": 1}
    assert (
        folded(folder / "bare", "--symbolize", "--debug-dir", folder / "debug")
        .popitem()[0]
        .startswith("hot_work")
    )


def code_mappings(pid, program):
    """The load address, and the executable mapping's range and offset, once they are there."""
    with open(f"/proc/{pid}/maps") as maps:
        rows = [row for row in map(str.split, maps) if row[-1] == str(program)]
    ranges = [[int(number, 16) for number in (*row[0].split("-"), row[2])] for row in rows]
    return next(
        ((ranges[0][0], r) for r, row in zip(ranges, rows, strict=True) if "x" in row[1]), None
    )
