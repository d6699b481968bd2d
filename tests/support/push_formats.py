"""Decodes requests to Pyroscope and OTLP, and asserts every rule that a server might hold to."""

import gzip
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from types import SimpleNamespace

from support.heaps import GO_TYPES
from support.pprof import Profile, varint

SECOND = 10**9

# The well-known values of OpenTelemetry's semantic conventions.
FRAME_TYPES = [
    "beam",
    "cpython",
    "dotnet",
    "go",
    "jvm",
    "kernel",
    "luajit",
    "native",
    "perl",
    "php",
    "ruby",
    "rust",
    "v8js",
]

# By period type: Pyroscope's name and sample types, and the sample types of OTLP's profiles.
KINDS = {
    "cpu/nanoseconds": ("process_cpu", ["samples/count", "cpu/nanoseconds"], ["samples/count"]),
    "space/bytes": ("memory", GO_TYPES, GO_TYPES),
    "page_faults/count": (
        "page_faults",
        ["samples/count", "page_faults/count"],
        ["page_faults/count"],
    ),
}


@dataclass(frozen=True)
class Stack:
    names: tuple  # outermost first, with inlined calls
    places: tuple  # (file, build id, address) for each location
    sources: tuple  # (file, line) for each name
    labels: frozenset


@dataclass
class Upload:
    service: str
    host: str
    time: int
    duration: int
    period: int
    size: int
    counts: dict  # by Stack, of the first sample type
    totals: dict  # by sample type
    resource: dict = field(default_factory=dict)  # OTLP's, less the service and the host
    frame_types: dict = field(default_factory=dict)  # OTLP's, by function
    times: dict = field(default_factory=dict)  # OTLP's: each Stack's samples by time
    links: set = field(default_factory=set)  # OTLP's

    @property
    def total(self):
        return sum(self.counts.values())

    def check_limits(self):
        """Pyroscope's defaults, which hold for both ways in."""
        assert self.size < 2_000_000 and 0 < len(self.counts) <= 16_000
        assert -3600 * SECOND < self.time - time.time_ns() < 600 * SECOND
        assert self.duration and self.period and self.service and self.host
        assert all(
            (count > 0 or "inuse_space/bytes" in self.totals) and len(stack.places) <= 1000
            for stack, count in self.counts.items()
        )
        for labels in {stack.labels for stack in self.counts}:
            pairs = [*labels, ("service_name", self.service), ("host", self.host)]
            assert len(dict(pairs)) == len(pairs) <= 30 - len(["__name__", "__delta__", "__otel__"])
            for key, value in pairs:
                assert 0 < len(key.encode()) <= 1024 and 0 < len(str(value).encode()) <= 2048
        return self


def unpack(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


def decode(data, **schema):
    """A field is NAME=(NUMBER, KIND), and a kind in a list is repeated. No other may be there."""
    names = {number: name for name, (number, _) in schema.items()}
    found, at = {name: [] for name in schema}, 0
    while at < len(data):
        tag, at = varint(data, at)
        name = names[tag >> 3]
        kind = schema[name][1]
        kind = kind[0] if isinstance(kind, list) else kind
        if kind == "fixed64":
            if tag & 7 == 2:
                size, at = varint(data, at)
                assert size == 8, "Pyroscope refuses a sample with several values"
            else:
                assert tag & 7 == 1
            found[name].append(int.from_bytes(data[at : at + 8], "little"))
            at += 8
            continue
        value, at = varint(data, at)
        if kind is int and tag & 7 == 0:
            found[name].append(value)
            continue
        assert tag & 7 == 2 and at + value <= len(data)
        body, at = data[at : at + value], at + value
        found[name] += unpack(body) if kind is int else [body.decode() if kind is str else body]
    for name, (_, kind) in schema.items():
        if not isinstance(kind, list):
            (found[name],) = found[name] or [0 if kind == "fixed64" else kind()]
    return SimpleNamespace(**found)


def read_pyroscope(headers, body):
    assert headers["Content-Type"] == "application/proto" and not headers["Content-Encoding"]
    return [read_series(data) for data in decode(body, series=(1, [bytes])).series]


def read_series(data):
    series = decode(data, labels=(1, [bytes]), sample=(2, bytes))
    pairs = [decode(label, name=(1, str), value=(2, str)) for label in series.labels]
    labels = {pair.name: pair.value for pair in pairs}
    assert len(labels) == len(pairs)
    if labels["__name__"] == "memory":
        assert labels.pop("__delta__") == "false", "the server would subtract the last profile"
    assert sorted(labels) == ["__name__", "host", "service_name"]

    pprof = decode(series.sample, pprof=(1, bytes), id=(2, str)).pprof
    profile, counts = Profile(pprof), {}
    assert KINDS[profile.period_type][:2] == (labels["__name__"], profile.sample_types)
    for sample in profile.samples:
        for key, value in sample.labels.items():
            assert re.fullmatch(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*", key)
            assert isinstance(value, str), "the server drops numbers"
        stack = stack_of(sample)
        assert stack not in counts
        counts[stack] = sample.count
    header = profile.time, profile.duration, profile.period, len(gzip.decompress(pprof))
    columns = zip(*((s.count, s.nanoseconds, *s.in_use) for s in profile.samples), strict=True)
    totals = dict(zip(profile.sample_types, map(sum, columns), strict=True))
    return Upload(labels["service_name"], labels["host"], *header, counts, totals).check_limits()


def stack_of(sample):
    places = ((f.file, f.mapping.build_id if f.mapping else "", f.address) for f in sample.frames)
    sources = (line[1:] for frame in sample.frames for line in reversed(frame.chain))
    labels = frozenset(sample.labels.items())
    return Stack(tuple(sample.with_inlined), tuple(places), tuple(sources), labels)


def any_value(data):
    value = decode(data, texts=(1, [str]), numbers=(3, [int]))
    (only,) = value.texts + value.numbers
    return only


class Dictionary:
    """OTLP's tables. Each must start with a blank entry, and have no other that is not used."""

    NAMES = ("mappings", "locations", "functions", "links", "strings", "attributes", "stacks")

    def __init__(self, data):
        self._tables = vars(decode(data, **{n: (i, [bytes]) for i, n in enumerate(self.NAMES, 1)}))
        self._read, self.frame_types = {name: {} for name in self.NAMES}, {}
        for name, table in self._tables.items():
            assert len(set(table)) == len(table), f"{name} has duplicates"
            blank = b"\x0a\x10" + bytes(16) + b"\x12\x08" + bytes(8) if name == "links" else b""
            assert table[0] == blank, name

    def get(self, name, index):
        if index not in self._read[name]:
            self._read[name][index] = getattr(self, f"_{name}")(self._tables[name][index])
        return self._read[name][index]

    def check_all_used(self):
        for name, table in self._tables.items():
            assert set(self._read[name]) | {0} == set(range(len(table))), f"unused {name}"

    def labels(self, indexes):
        pairs = [self.get("attributes", index) for index in indexes]
        assert len(dict(pairs)) == len(pairs)
        return frozenset(pairs)

    def value_type(self, data):
        item = decode(data, type=(1, int), unit=(2, int))
        return f"{self.get('strings', item.type)}/{self.get('strings', item.unit)}"

    def _strings(self, data):
        return data.decode()

    def _attributes(self, data):
        item = decode(data, key=(1, int), value=(2, bytes), unit=(3, int))
        return self.get("strings", item.key), any_value(item.value)

    def _mappings(self, data):
        item = decode(
            data, start=(1, int), limit=(2, int), offset=(3, int), file=(4, int), more=(5, [int])
        )
        item.build_id = dict(self.labels(item.more)).get("process.executable.build_id.gnu", "")
        return item

    def _functions(self, data):
        item = decode(data, name=(1, int), system=(2, int), file=(3, int), start=(4, int))
        name, _, file = (self.get("strings", i) for i in (item.name, item.system, item.file))
        assert name
        return name, file

    def _locations(self, data):
        item = decode(data, mapping=(1, int), address=(2, int), lines=(3, [bytes]), more=(4, [int]))
        mapping = self.get("mappings", item.mapping)
        assert item.lines and (not item.mapping or mapping.start <= item.address < mapping.limit)
        lines = (decode(line, function=(1, int), line=(2, int)) for line in reversed(item.lines))
        chain = [(*self.get("functions", line.function), line.line) for line in lines]
        ((key, kind),) = self.labels(item.more)
        assert key == "profile.frame.type" and kind in FRAME_TYPES
        self.frame_types[chain[-1][0]] = kind
        return (self.get("strings", mapping.file), mapping.build_id, item.address), chain

    def _links(self, data):
        link = decode(data, trace=(1, bytes), span=(2, bytes))
        assert (len(link.trace), len(link.span)) == (16, 8)
        return frozenset({("trace_id", link.trace.hex()), ("span_id", link.span.hex())})

    def _stacks(self, data):
        indexes = decode(data, locations=(1, [int])).locations
        locations = [self.get("locations", index) for index in reversed(indexes)]
        lines = [line for _, chain in locations for line in chain]
        names, sources = tuple(line[0] for line in lines), tuple(line[1:] for line in lines)
        return names, tuple(place for place, _ in locations), sources


def otlp_profile(data):
    return decode(
        data,
        sample_type=(1, bytes),
        samples=(2, [bytes]),
        time=(3, "fixed64"),
        duration=(4, int),
        period_type=(5, bytes),
        period=(6, int),
    )


def otlp_samples(tables, profile, resource):
    """Each is (Stack, link, time, value). The labels include the resource's and the link's."""
    for data in profile.samples:
        fields = {"stack": (1, int), "attributes": (2, [int]), "link": (3, int)}
        sample = decode(data, **fields, values=(4, [int]), time=(5, "fixed64"))
        link = tables.get("links", sample.link) if sample.link else frozenset()
        labels = [*tables.labels(sample.attributes), *link, *resource.items()]
        stack = Stack(*tables.get("stacks", sample.stack), frozenset(labels))
        assert stack.names and len(dict(labels)) == len(labels)
        assert profile.time <= sample.time < profile.time + profile.duration
        (value,) = sample.values
        yield stack, link, sample.time, value


def read_source(tables, data, size):
    source = decode(data, resource=(1, bytes), batch=(2, bytes))
    pairs = decode(source.resource, pairs=(1, [bytes])).pairs
    resource = {
        p.key: any_value(p.to) for p in (decode(p, key=(1, str), to=(2, bytes)) for p in pairs)
    }
    assert len(resource) == len(pairs)
    service, host = resource.pop("service.name"), resource.pop("host.name")
    batch = decode(source.batch, scope=(1, bytes), profiles=(2, [bytes]))
    assert decode(batch.scope, name=(1, str), version=(2, str)).name == "stacktap"
    profiles = list(map(otlp_profile, batch.profiles))
    columns = {
        tables.value_type(each.sample_type): list(otlp_samples(tables, each, resource))
        for each in profiles
    }
    profile, first = profiles[0], next(iter(columns.values()))
    assert list(columns) == KINDS[tables.value_type(profile.period_type)][2]
    counts, times = Counter(), defaultdict(dict)
    for stack, _, when, value in first:
        assert when not in times[stack]
        counts[stack] += value
        times[stack][when] = value
    totals = {name: sum(sample[-1] for sample in column) for name, column in columns.items()}
    header = service, host, profile.time, profile.duration, profile.period, size
    links = {link for _, link, _, _ in first if link}
    return Upload(
        *header, counts, totals, resource, tables.frame_types, times, links
    ).check_limits()


def read_otlp(headers, body):
    assert headers["Content-Type"] == "application/x-protobuf"
    assert headers["Content-Encoding"] == "gzip"
    body = gzip.decompress(body)
    request = decode(body, sources=(1, [bytes]), dictionary=(2, bytes))
    tables = Dictionary(request.dictionary)
    uploads = [read_source(tables, source, len(body)) for source in request.sources]
    tables.check_all_used()
    return uploads


READERS = {"/push.v1.PusherService/Push": read_pyroscope, "/v1development/profiles": read_otlp}
