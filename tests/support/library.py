"""Ways to link libstacktap, and a reader of what it publishes, written from the OTEPs."""

import ctypes
import re
import struct
from pathlib import Path

from support.harness import BUILD
from support.pprof import share, total

SHARED = BUILD / "libstacktap.so"

# The harness puts flags before the source, where a linker would see no use for a library yet.
WITH_SHARED = ("-Wl,--no-as-needed", f"-L{BUILD}", "-lstacktap", f"-Wl,-rpath,{BUILD}")
WITH_ARCHIVE = ("-Wl,-u,stacktap_label_set", str(BUILD / "libstacktap.a"))
WITH_DLOPEN = (f'-DLIBRARY="{SHARED}"',)

THREAD, PROCESS = 0, 1

TASK_LABELS = {"pid", "tid", "process", "thread", "exe", "cgroup"}
OWNER_LABELS = {"systemd_unit", "container_id", "pod_uid", "pod", "namespace"}


def published(sample):
    return {k: v for k, v in sample.labels.items() if k not in TASK_LABELS | OWNER_LABELS}


def assert_labels(samples, labels):
    assert total(samples) >= 10
    assert share(samples, lambda s: published(s) == labels) >= 99, [*map(published, samples)]


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def _fields(data, number):
    """The fields of that number, in a message that has only fields with a length."""
    at, found = 0, []
    while at < len(data):
        tag, at = _varint(data, at)
        size, at = _varint(data, at)
        assert tag & 7 == 2 and at + size <= len(data)
        found += [data[at : at + size]] * (tag >> 3 == number)
        at += size
    return found


def process_contexts():
    """The time and the attributes of each that this process has signed."""
    names = r" (\[anon_shmem:OTEL_CTX\]|\[anon:OTEL_CTX\]|/memfd:OTEL_CTX)"
    contexts = []
    for line in Path("/proc/self/maps").read_text().splitlines():
        if re.search(names, line):
            header = ctypes.string_at(int(line.split("-")[0], 16), 32)
            signature, version, size, time, payload = struct.unpack("=8sIIQQ", header)
            if signature == b"OTEL_CTX":
                assert version == 2 and time
                pairs = _fields(ctypes.string_at(payload, size), 2)
                contexts.append((time, {_fields(p, 1)[0]: _fields(p, 2)[0] for p in pairs}))
    return contexts


def key_map():
    ((_, attributes),) = process_contexts()
    assert _fields(attributes[b"threadlocal.schema_version"], 1) == [b"tlsdesc_v1_dev"]
    (array,) = _fields(attributes[b"threadlocal.attribute_key_map"], 5)
    return [_fields(value, 1)[0] for value in _fields(array, 1)]


def thread_context(library):
    """The calling thread's attributes."""
    record = ctypes.c_void_p.in_dll(library, "otel_thread_ctx_v1").value
    if not record:
        return {}
    ids, valid, flags, size = struct.unpack("=24sBBH", ctypes.string_at(record, 28))
    assert (ids, valid, flags, record % 2) == (bytes(24), 1, 0, 0) and 28 + size <= 640
    data, keys, attributes = ctypes.string_at(record + 28, size), key_map(), {}
    while data:
        attributes[keys[data[0]]] = data[2 : 2 + data[1]]
        data = data[2 + data[1] :]
    return attributes
