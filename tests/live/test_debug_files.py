"""Debug data wherever distributions put it, and side files that are not to be trusted."""

import os
import shutil
import socket
import subprocess

import pytest

from support.debug_data import (
    assert_inlined,
    assert_named,
    assert_unnamed,
    assert_without_lines,
    build_id,
    install_by_id,
    sh,
    split,
)
from support.harness import STACKTAP, WORKLOADS, assert_one_line, compile_workload, wait_until


@pytest.fixture
def stripped(workload, folder):
    return split(workload("twin", "-g"), folder)


@pytest.fixture
def linked(stripped, folder):
    sh("objcopy --add-gnu-debuglink=program.debug program", folder)
    return stripped


def warnings(result):
    return [line for line in result.stderr.splitlines() if "warning" in line]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags", ["-gdwarf-4", "-gdwarf-5", "-g -gz", "-gdwarf-4 -gsplit-dwarf", "-g -gsplit-dwarf"]
)
def test_dwarf_in_the_file_or_split_off(record, folder, compiler, flags):
    compile_workload("twin", folder / "twin.o", "-c", *flags.split(), compiler=compiler)
    sh(f"{compiler} {flags} -o program twin.o", folder)
    result = record("--", folder / "program", 0.3)
    assert_inlined(result)
    assert not warnings(result)


def test_lto(record, workload):
    result = record("--", workload("twin", "-g", "-flto"), 0.3)
    hottest = max(result.samples, key=lambda sample: sample.count)
    assert hottest.with_inlined[-5:] == ["main", "work", "alpha_work", "burn", "spin"]


def test_every_user_frame_is_what_llvm_symbolizer_says(record, workload):
    program = workload("shapes", "-g")
    frames = record("--", program, "qsort", 0.5).profile.locations
    frames = [f for f in frames if f.file == str(program) and f.chain[0][2]]
    addresses = "\n".join(hex(frame.address) for frame in frames)
    command = ["llvm-symbolizer", "--inlines", "--output-style=LLVM", f"--obj={program}"]
    answers = subprocess.check_output(command, input=addresses, text=True).strip().split("\n\n")

    assert len(frames) >= 4
    for frame, answer in zip(frames, answers, strict=True):
        lines = answer.splitlines()
        places = (place.rsplit(":", 2) for place in lines[1::2])
        expected = [(n, f, int(line)) for n, (f, line, _) in zip(lines[::2], places, strict=True)]
        assert frame.chain == expected


def test_by_build_id_in_a_debug_dir(record, stripped, folder):
    program, debug = stripped
    install_by_id(debug, program, folder / "debug")
    assert_unnamed(record("--", program, 0.3))
    assert_inlined(
        record("--debug-dir", "/usr", "--debug-dir", folder / "debug", "--", program, 0.3)
    )


def test_another_builds_file_under_our_build_id_is_ignored(record, stripped, workload, folder):
    other = shutil.copy(workload("twin", "-g", "-DNAME=gamma_work"), folder / "other")
    install_by_id(other, stripped[0], folder / "debug")
    assert_unnamed(record("--debug-dir", folder / "debug", "--", stripped[0], 0.3))


@pytest.mark.parametrize("place", [".", ".debug", "debug", "debug/{folder}"])
def test_by_debuglink(record, linked, folder, place):
    target = folder / place.format(folder=folder)
    target.mkdir(parents=True, exist_ok=True)
    (folder / "debug").mkdir(exist_ok=True)
    linked[1].rename(target / "program.debug")
    assert_inlined(record("--debug-dir", folder / "debug", "--", linked[0], 0.3))


@pytest.mark.parametrize(
    "spoil",
    [
        "rm program.debug",
        "echo >> program.debug",
        "rm program.debug; ln -s nowhere program.debug",
        "rm program.debug; mkfifo program.debug",
        "rm program.debug; ln -s /dev/zero program.debug",
        "chown 4321 program.debug",
        "chown 4321 program; chmod 600 program.debug",
        "truncate -s 1T program.debug",
    ],
)
def test_bad_debuglink_is_ignored(record, linked, folder, spoil):
    sh(spoil, folder)
    result = record("--", linked[0], 0.3)
    assert_unnamed(result)
    assert not warnings(result)


def test_debuglink_of_the_programs_own_user_is_used(record, linked, folder):
    sh("chown 4321 program program.debug", folder)
    assert_inlined(record("--", linked[0], 0.3))


@pytest.mark.parametrize("target", ["{folder}/program.debug", "../program.debug", "inside.debug"])
def test_debuglink_cannot_lead_out_of_the_processs_root(record, one_cpu, workload, folder, target):
    split(workload("twin", "-g", "-static"), folder)
    sh("objcopy --add-gnu-debuglink=program.debug program; mkdir root; mv program root", folder)
    shutil.copy(folder / "program.debug", folder / "root" / "inside.debug")
    (folder / "root" / "program.debug").symlink_to(target.format(folder=folder))
    result = record("--", "chroot", folder / "root", "/program", 0.3)
    (assert_inlined if target == "inside.debug" else assert_unnamed)(result)


@pytest.mark.parametrize(("owner", "is_used"), [(0, True), (4321, False)])
def test_debug_file_in_the_processs_root_must_not_be_a_strangers(
    record, workload, folder, owner, is_used
):
    """Whoever makes a mount namespace could otherwise rename libc's functions for all."""
    program, debug = split(workload("twin", "-g", "-static"), folder)
    os.chown(install_by_id(debug, program, folder / "usr/lib/debug"), owner, owner)
    (assert_inlined if is_used else assert_unnamed)(record("--", "chroot", folder, "/program", 0.3))


def test_mini_debug_info(record, stripped, folder):
    mini = "objcopy -S --keep-symbol alpha_work --keep-symbol work program.debug mini; xz mini"
    sh(f"{mini}; rm program.debug; objcopy --add-section .gnu_debugdata=mini.xz program", folder)
    assert_without_lines(record("--", stripped[0], 0.3))

    sh("truncate -s -40 mini.xz; objcopy --update-section .gnu_debugdata=mini.xz program", folder)
    assert_unnamed(record("--", stripped[0], 0.3))


@pytest.mark.parametrize("where", ["relative", "absolute", "by build id", "missing", "private"])
def test_dwz(record, workload, folder, where):
    for name in ("program", "other"):
        shutil.copy(workload("twin", "-g"), folder / name)
    link = {"relative": "common", "private": "common", "absolute": folder / "common"}.get(
        where, "/nowhere"
    )
    sh(f"dwz -m common -M {link} program other", folder)
    if where == "by build id":
        install_by_id(folder / "common", folder / "common", folder)
    if where == "private":
        sh("chown 4321 program; chmod 600 common", folder)
    result = record("--debug-dir", folder, "--", folder / "program", 0.3)

    is_out_of_reach = where in ("missing", "private")
    (assert_named if is_out_of_reach else assert_inlined)(result)
    assert len(warnings(result)) == is_out_of_reach


def test_zstd_sections_are_read_or_fall_back_with_a_warning(record, workload, folder):
    sh(f"objcopy --compress-debug-sections=zstd {workload('twin', '-g')} program", folder)
    result = record("--", folder / "program", 0.3)

    # That depends on how libelf was built.
    (assert_without_lines if warnings(result) else assert_inlined)(result)
    assert len(warnings(result)) <= 1


@pytest.mark.parametrize(
    "spoil", ["rm twin.dwo", "rm twin.dwo; mkfifo twin.dwo", "chmod 600 twin.dwo"]
)
def test_split_unit_that_is_missing_blocks_or_is_not_the_owners_to_read(record, folder, spoil):
    compile_workload("twin", folder / "twin.o", "-c", "-g", "-gsplit-dwarf")
    sh(f"gcc -o program twin.o; chown 4321 program; {spoil}", folder)
    result = record("--", folder / "program", 0.3)

    assert_named(result)
    assert not any("burn" in sample.with_inlined for sample in result.samples)
    assert len(warnings(result)) == 1 and "debug data" in warnings(result)[0]


def test_split_unit_beside_a_program_that_has_moved(record, folder):
    sh(f"mkdir old; cd old; gcc -D_GNU_SOURCE -O2 -c -g -gsplit-dwarf {WORKLOADS}/twin.c", folder)
    sh("gcc -o old/program old/twin.o; mv old new", folder)
    assert_inlined(record("--", folder / "new" / "program", 0.3))


def test_split_unit_in_another_root(record, folder):
    flags = ["-c", "-g", "-gsplit-dwarf", f"-fdebug-prefix-map={folder}=/"]
    sh(f"gcc -D_GNU_SOURCE -O2 {' '.join(flags)} {WORKLOADS}/twin.c", folder)
    sh("mkdir bin; gcc -static -o bin/program twin.o", folder)
    assert_inlined(record("--", "chroot", folder, "/bin/program", 0.3))


def test_split_unit_that_is_no_regular_file_is_not_opened(record, folder):
    """It could be a device. Here it is a FIFO, which would stall the reader and cost the lines."""
    flags = ["-c", "-g", "-gsplit-dwarf", f"-fdebug-prefix-map={folder}=/"]
    sh(f"gcc -D_GNU_SOURCE -O2 {' '.join(flags)} {WORKLOADS}/twin.c", folder)
    sh("gcc -static -o program twin.o; rm twin.dwo; mkfifo twin.dwo", folder)
    result = record("--", "chroot", folder, "/program", 0.3)

    assert_named(result)
    assert all(frame.chain[0][2] for frame in result.profile.locations if frame.name == "work")
    assert len(warnings(result)) == 1 and "debug data" in warnings(result)[0]


def test_wrong_places_for_debug_data_are_refused(cgroup, folder):
    attempt = [STACKTAP, "record", "--cgroup", cgroup.path, "-o", "/dev/null", "-d", 0.1]
    assert_one_line(cgroup.run(*attempt, "--debug-dir", folder / "absent"), 1, "absent")
    assert_one_line(cgroup.run(*attempt, "--debuginfod", "word"), 1, "URL")


@pytest.fixture
def own_cache(folder):
    """An environment with no proxy, and a debuginfod cache that goes with the test."""
    kept = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
    return kept | {"DEBUGINFOD_CACHE_PATH": str(folder / "cache")}


def test_debuginfod_only_when_asked_for(record, stripped, folder, cgroup, own_cache):
    """The server cannot be told to listen on loopback alone, so it gets a network of its own."""
    program, debug = stripped
    (folder / "served").mkdir()
    debug.rename(folder / "served" / debug.name)
    serve = f"debuginfod -p 8002 -d :memory: -F {folder}/served"
    script = f"ip link set lo up; echo; exec {serve} 2> /dev/null"
    server = cgroup.start(
        "unshare", "-n", "sh", "-ec", script, stdout=subprocess.PIPE, env=own_cache
    )
    server.stdout.readline()
    inside, url = ["nsenter", "-t", server.pid, "-n"], "http://127.0.0.1:8002"

    fetch = f"import urllib.request as r; r.urlopen('{url}/buildid/{build_id(program)}/debuginfo')"
    wait_until(
        lambda: not cgroup.run(*inside, "/usr/bin/python3", "-c", fetch, env=own_cache).returncode
    )

    options = {"prefix": inside, "env": own_cache | {"DEBUGINFOD_URLS": url}}
    assert_unnamed(record("--", program, 0.3, **options))
    assert not (folder / "cache").exists() or not list((folder / "cache").glob("*/debuginfo"))
    assert_inlined(record("--debuginfod", url, "--", program, 0.3, **options))


def test_debuginfod_that_never_answers_runs_out_of_time(record, stripped, own_cache):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        flags = ["--debuginfod", url, "--debuginfod-timeout", "1s"]
        result = record(*flags, "--", stripped[0], 0.3, env=own_cache)

    assert_unnamed(result)
    assert result.having("__libc_start_call_main")
    assert len(warnings(result)) == 1 and "--debuginfod-timeout" in warnings(result)[0]
