"""Files that change or vanish, or that only some processes can see."""

import json
import random
import secrets
import shutil
import signal
import subprocess
import uuid

import pytest

from support.debug_data import assert_inlined, assert_named, install_by_id, sh, split
from support.harness import only_cgroup_v2
from support.pprof import share, total

# Files here have to be opened before they go, which a reader on a CPU that is held up could miss.
pytestmark = pytest.mark.usefixtures("one_cpu")


def assert_each_its_own(result):
    pids = [{s.labels["pid"] for s in result.having(f"{n}_work")} for n in ("alpha", "gamma")]
    assert len(pids[0]) == len(pids[1]) == 1 and pids[0] != pids[1]
    assert_named(result, "alpha_work")
    assert_named(result, "gamma_work")


def test_deleted_after_each_run(record, twins, folder):
    path = folder / "program"
    assert_each_its_own(
        record("--", "sh", "-c", "; ".join(f"cp {t} {path}; {path} 0.5; rm {path}" for t in twins))
    )


@pytest.mark.parametrize("how", ["rm 'a program'", "mv other 'a program'"])
def test_deleted_or_replaced_before_the_capture(record, twins, folder, cgroup, how):
    path = shutil.copy(twins[0], folder / "a program")
    shutil.copy(twins[1], folder / "other")
    process = cgroup.start(path, 1000)
    sh(how, folder)
    result = record("-p", process.pid, "--max-samples", 300)

    assert_named(result)
    assert result.profile.mappings[0].file == str(path) and not result.having("gamma_work")


def test_run_from_a_memfd(record, twins):
    load = f"fd = os.memfd_create('hidden'); os.write(fd, open('{twins[0]}', 'rb').read())"
    script = f"import os; {load}; os.execve(fd, ['hidden', '0.3'], {{}})"
    result = record("--", "/usr/bin/python3", "-c", script)

    assert_named(result)
    assert {s.labels["exe"] for s in result.having("alpha_work")} == {"/memfd:hidden"}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_overwritten_in_place_gets_no_name_from_the_new_build(record, workload, folder, build_id):
    for name in ("alpha", "gamma"):
        shutil.copy(
            workload("twin", f"-DNAME={name}_work", f"-Wl,--build-id={build_id}"), folder / name
        )
    script = "touch -r alpha gamma; cp -p alpha program; ./program 0.5; cp -p gamma program"
    result = record("--", "sh", "-ec", script, cwd=folder)

    assert total(result.labelled("process", "program")) >= 400
    assert not result.having("gamma_work") and result.stderr.count("overwritten") == 1


def test_touched_or_renamed_keeps_its_names(record, twins, folder):
    script = f"cp {twins[0]} a; ./a 0.5; touch a; chmod 700 a; mv a b"
    assert_named(record("--", "sh", "-ec", script, cwd=folder))


def test_reader_that_is_late_does_not_take_a_new_library_for_the_old(
    start, workload, folder, cgroup
):
    """The new file tends to get the old one's inode number, as well as its path and address."""
    alpha, gamma = (
        workload("twin", "-shared", "-fPIC", f"-DNAME={n}_work") for n in ("alpha", "gamma")
    )
    script = f"""
import _ctypes, ctypes, os, shutil, time
shutil.copy('{alpha}', 'p.so')
print(flush=True); input()
library = ctypes.CDLL('./p.so'); library.work(ctypes.c_double(0.05))
_ctypes.dlclose(library._handle)
os.unlink('p.so'); time.sleep(0.05); shutil.copy('{gamma}', 'p.so'); ctypes.CDLL('./p.so')
print(flush=True); input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    process = cgroup.start("/usr/bin/python3", "-c", script, cwd=folder, **pipes)
    process.stdout.readline()
    capture = start("-p", process.pid)
    capture.process.send_signal(signal.SIGSTOP)
    process.stdin.write(b"\n")
    process.stdout.readline()
    capture.process.send_signal(signal.SIGCONT)
    result = capture.stop()

    assert total(s for s in result.samples if s.frames[-1].file.endswith("p.so")) >= 20
    assert not result.having("gamma_work")


def test_another_file_at_the_same_path_in_another_mount_namespace(record, twins):
    alpha, gamma = twins
    inside = f"unshare -m sh -c 'mount --bind {gamma} {alpha} && exec {alpha} 0.5'"
    assert_each_its_own(record("--", "sh", "-c", f"{alpha} 0.5; {inside}"))


@pytest.fixture
def static_twins(workload):
    return [workload("twin", "-g", "-static", f"-DNAME={n}_work") for n in ("alpha", "gamma")]


def test_chroots_on_two_file_systems_with_equal_inode_numbers(record, static_twins, folder):
    make = "mkdir {0}; mount -t tmpfs tmpfs {0}; cp {1} {0}/program"
    script = "; ".join(
        make.format(root, twin) for root, twin in zip("ab", static_twins, strict=True)
    )
    script += "; stat -c %i a/program b/program; chroot a /program 0.5; chroot b /program 0.5"
    result = record("--", "unshare", "-m", "sh", "-ec", script, cwd=folder)

    assert len(set(result.stdout.split())) == 1
    assert_each_its_own(result)


@pytest.mark.parametrize("options", ["xino=off", "xino=on"])
def test_overlayfs(record, twins, folder, options):
    """One program is in the lower layer, and then another takes its place in the upper one."""
    script = f"""
    mkdir lower top merged; cp {twins[0]} lower/program
    mount -t tmpfs tmpfs top; mkdir top/upper top/work
    mount -t overlay -o lowerdir=lower,upperdir=top/upper,workdir=top/work,{options} none merged
    merged/program 0.5; rm merged/program; cp {twins[1]} merged/program; merged/program 0.5
    """
    result = record("--", "unshare", "-m", "sh", "-ec", script, cwd=folder)

    assert_each_its_own(result)
    assert result.stats["unwound"]["kernel"] > result.stats["unwound"]["snapshot"]


def test_library_truncated_mid_capture_costs_only_its_own_frames(record, workload, folder):
    shutil.copy(workload("twin", "-shared", "-fPIC"), folder / "cut.so")
    script = f"{workload('spawn')} reload 1 0.5 ./cut.so; truncate -s 5000 cut.so"
    result = record("--", "sh", "-ec", script, cwd=folder)
    samples = [s for s in result.samples if s.frames[-1].file.endswith("cut.so")]

    assert total(samples) >= 300 and result.stderr.count("warning") == 1
    assert all(s.names[-1].startswith("cut.so+0x") and "main" in s.names for s in samples)


def test_impossible_section_headers_cost_only_that_files_frames(record, twins, folder):
    """The kernel runs a program whatever these fields say."""
    chance, original = random.Random(3), twins[0].read_bytes()
    sections = int.from_bytes(original[40:48], "little")
    for number in range(40):
        data = bytearray(original)
        for _ in range(chance.choice([1, 30])):
            at = chance.choice(
                [*range(40, 48), *range(58, 64)] if number % 2 else range(sections, len(data))
            )
            data[at] = chance.choice([0, 0x7F, 0xFF])
        (folder / f"bad{number}").write_bytes(data)
        (folder / f"bad{number}").chmod(0o755)
    result = record(
        "--", "sh", "-ec", f"for p in ./bad*; do $p 0.02; done; {twins[1]} 0.3", cwd=folder
    )
    damaged = [s for s in result.samples if s.frames[-1].file.startswith(f"{folder}/bad")]

    assert_named(result, "gamma_work")
    assert len({s.labels["process"] for s in damaged}) == 40
    assert share(damaged, lambda s: "__libc_start_main" in s.names) >= 90


def container_config(arguments):
    return {
        "ociVersion": "1.0.0",
        "root": {"path": "root", "readonly": True},
        "process": {"args": arguments, "cwd": "/", "user": {"uid": 0, "gid": 0}},
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
        ],
        "linux": {"namespaces": [{"type": t} for t in ("pid", "mount", "network", "ipc", "uts")]},
    }


@pytest.mark.parametrize("gone", [False, True], ids=["running", "gone"])
def test_process_in_a_real_container(start, workload, folder, cgroup, gone):
    """Its program and debug file exist nowhere else, and it has the cgroup of a pod's container."""
    (folder / "root" / "app").mkdir(parents=True)
    program, debug = split(workload("twin", "-g", "-static"), folder / "root" / "app")
    install_by_id(debug, program, folder / "root" / "usr" / "lib" / "debug")
    (folder / "config.json").write_text(
        json.dumps(container_config(["/app/program", "0.5" if gone else "1000"]))
    )

    identity, uid = secrets.token_hex(32), str(uuid.uuid4())
    pod = cgroup.child(f"kubepods-burstable-pod{uid.replace('-', '_')}.slice")
    scope = pod.child(f"cri-containerd-{identity}.scope")
    logs = f"mount -t tmpfs tmpfs /var/log; mkdir -p /var/log/pods/shop_web-0_{uid}"
    limit = [] if gone else ["--max-samples", 600]
    capture = start(
        "--cgroup",
        pod.path,
        *limit,
        prefix=["unshare", "-m", "sh", "-ec", f'{logs}; exec "$@"', "-"],
    )

    # The cgroup is ours to manage.
    crun = (
        f"crun --root {folder}/state --cgroup-manager disabled run --no-new-keyring -b {folder} web"
    )
    run = scope.start("unshare", "-m", "sh", "-ec", f"{only_cgroup_v2()}; {crun}")
    if gone:
        assert run.wait() == 0
        scope.remove()
    result = capture.stop() if gone else capture.finish()

    assert_inlined(result)
    for sample in result.having("alpha_work"):
        assert sample.labels.pop("pid") == sample.labels.pop("tid") > 1
        assert sample.labels == {
            "process": "program",
            "thread": "program",
            "exe": "/app/program",
            "cgroup": scope.name,
            "systemd_unit": scope.path.name,
            "container_id": identity,
            "pod_uid": uid,
            "pod": "web-0",
            "namespace": "shop",
        }


def test_more_programs_than_descriptors(record, twins, folder):
    for number in range(300):
        shutil.copy(twins[0], folder / f"once{number}")
    loop = f"for program in {folder}/once*; do $program 0.005; done"
    result = record("--", "sh", "-c", loop, prefix=["prlimit", "--nofile=256"])

    assert len({s.labels["exe"] for s in result.having("alpha_work")}) >= 285
