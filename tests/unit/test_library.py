"""libstacktap's labels as a program and another profiler see them. No capture is running."""

import ctypes
import errno
import multiprocessing
import os
import random
import re
import shlex
import subprocess
from concurrent.futures import ProcessPoolExecutor

import pytest

from support.harness import BUILD, PATIENCE, ROOT, compile_workload
from support.library import (
    PROCESS,
    SHARED,
    THREAD,
    WITH_ARCHIVE,
    WITH_DLOPEN,
    WITH_SHARED,
    key_map,
    process_contexts,
    thread_context,
)


def apart(function, *arguments):
    """Runs it in a process of its own, since the library cannot be unloaded."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result(PATIENCE)


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=PATIENCE, **options)


def expected_result(labels, keys, key, value):
    """By the limits in docs/library.md."""
    if len(key) > 63 or len(value) > 255:
        return -errno.E2BIG
    after = labels | {key: value}
    is_full = len(after) > 16 or sum(map(len, after.values())) > 580 or len({*keys, key}) > 128
    return -errno.ENOSPC if is_full else 0


def follow_model(seed):
    library, rng = ctypes.CDLL(SHARED), random.Random(seed)
    scopes, keys, results = {THREAD: {}, PROCESS: {}}, [], set()
    for _ in range(1500):
        scope = rng.choice([THREAD, PROCESS])
        labels = scopes[scope]
        key = str(rng.randrange(200)).encode().ljust(rng.choice([1, 1, 63, 64]), b"k")
        if rng.random() < 0.3:
            key = rng.choice([*labels, b"never set"])
            assert library.stacktap_label_clear(scope, key) == 0
            labels.pop(key, None)
        else:
            key = rng.choice([key, key, *keys[-1:], *rng.sample(keys, min(len(keys), 1))])
            value = bytes([rng.randint(1, 255)]) * rng.choice([0, 1, 2, 3, 9, 35, 255, 256])
            result = library.stacktap_label_set(scope, key, value)
            assert result == expected_result(labels, keys, key, value)
            results.add(result)
            if not result:
                labels[key] = value
                keys += [key] * (key not in keys)
        assert thread_context(library) == scopes[THREAD]
    assert key_map() == keys
    return results, len(keys)


@pytest.mark.parametrize("seed", range(2))
def test_random_calls_follow_the_limits_and_are_published_as_specified(seed):
    assert apart(follow_model, seed) == ({0, -errno.E2BIG, -errno.ENOSPC}, 128)


def try_bad_arguments():
    library = ctypes.CDLL(SHARED)
    for key in None, b"", b"a\n", b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xe2\x82", b"\xc2\x9b":
        assert library.stacktap_label_set(THREAD, key, b"v") == -errno.EINVAL, key
        assert library.stacktap_label_clear(PROCESS, key) == -errno.EINVAL, key
    assert library.stacktap_label_set(THREAD, b"k", None) == -errno.EINVAL
    assert library.stacktap_label_set(2, b"k", b"v") == -errno.EINVAL
    assert library.stacktap_label_clear(-1, b"k") == -errno.EINVAL
    assert library.stacktap_label_set(THREAD, "clé €😀".encode(), b"v") == 0
    return key_map()


def test_bad_arguments_change_nothing():
    assert apart(try_bad_arguments) == ["clé €😀".encode()]


def fork_with_a_label():
    library = ctypes.CDLL(SHARED)
    ((before, _),) = process_contexts()
    library.stacktap_label_set(THREAD, b"k", b"v")
    assert process_contexts()[0][0] > before
    if not (child := os.fork()):
        try:
            os._exit(thread_context(library) != {b"k": b"v"})
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1]


def test_child_of_a_fork_has_a_context_of_its_own():
    assert apart(fork_with_a_label) == 0


def test_any_child_can_set_labels_even_from_an_earlier_fork_handler(tmp_path):
    output(compile_workload("labelled", tmp_path / "labelled", *WITH_DLOPEN), "hurry")


def share_with_sdk(path, sdk_is_first):
    order = [path, SHARED] if sdk_is_first else [SHARED, path]
    loaded = {}
    for name in order:
        loaded[name] = ctypes.CDLL(name, os.RTLD_GLOBAL)
        if name == path:
            loaded[name].sdk_publish(b"theirs", (ctypes.c_char_p * 1)())
            loaded[name].sdk_attach(ctypes.c_void_p(0x1000))
    assert loaded[SHARED].stacktap_label_set(THREAD, b"k", b"v") == 0
    ((_, attributes),) = process_contexts()
    variable = ctypes.c_void_p.in_dll(loaded[order[0]], "otel_thread_ctx_v1")
    return attributes[b"threadlocal.schema_version"][2:], variable.value


@pytest.mark.parametrize("sdk_is_first", [True, False])
def test_contexts_are_left_to_an_sdk(tmp_path, sdk_is_first):
    sdk = compile_workload("otel_sdk", tmp_path / "sdk.so", "-shared", "-fPIC")
    assert apart(share_with_sdk, sdk, sdk_is_first) == (b"theirs", 0x1000)


@pytest.mark.parametrize("flags", [WITH_SHARED, ("-static", *WITH_ARCHIVE)], ids=["so", "static"])
def test_no_call_enters_the_kernel(tmp_path, flags):
    output(compile_workload("labelled", tmp_path / "labelled", *flags), "silent")


def test_threads_do_not_race(tmp_path):
    sources = sorted(ROOT.glob("user/client/*.c"))
    flags = ["-fsanitize=thread", "-O1", "-g", f"-I{ROOT}", *sources]
    program = compile_workload("labelled", tmp_path / "labelled", *flags)
    for mode in "tear", "threads":
        # This ThreadSanitizer cannot cope with as much randomisation as newer kernels have.
        output("setarch", "-R", program, mode, "0.02", env={"PATH": os.environ["PATH"]})


def test_library_needs_only_libc_and_exports_only_its_interface():
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", SHARED)))
    assert {name for name in needed if not name.startswith("ld-linux")} == {"libc.so.6"}
    exported = set(output("nm", "-Dj", "--defined-only", SHARED).split())
    header = (ROOT / "user/client/stacktap.h").read_text()
    assert exported - {"otel_thread_ctx_v1"} <= set(re.findall(r"^int (\w+)\(", header, re.M))
    assert {"stacktap_label_set", "otel_thread_ctx_v1"} <= exported


@pytest.mark.parametrize("compiler", ["gcc -std=c99 -xc", "g++ -std=c++11 -xc++"])
def test_program_builds_by_pkg_config(tmp_path, compiler):
    source = """#include <stacktap.h>
        int main(void) { return stacktap_label_set(STACKTAP_THREAD, "k", "v"); }\n"""
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", BUILD / "stacktap.pc"))
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    output(*compiler.split(), *strict, "-", "-o", tmp_path / "program", *flags, input=source)
    output(tmp_path / "program", env={"LD_LIBRARY_PATH": BUILD})
