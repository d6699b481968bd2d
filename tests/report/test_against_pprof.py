"""Where pprof has the option, report's result is pprof's."""

import gzip
from random import Random

import pytest

from support.golang import release
from support.pprof_build import Builder, Line, Place
from support.reports import (
    PUBLIC_PROFILES,
    contents,
    our_top,
    pprof,
    pprof_top,
    random_profile,
    report,
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    return [random_profile(Random(n), 200 + 90 * n).write(folder / f"{n}.pb.gz") for n in range(3)]


def in_pprof_words(options):
    return options.replace("--tag=", "-tagfocus=").replace("--sample-type", "-sample_index").split()


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--lines",
        "--focus=sort_(row|key)",
        r"--focus=hash\.c",
        "--focus=libwork --ignore=^read",
        "--ignore=page$",
        "--focus=nothing",
        "--tag=process=nginx",
        "--tag=process=^nginx$,sql",
        "--tag=zone=east",
        "--tag=pid=70",
        "--tag=pid=8:",
        "--tag=size=1kb:1mb",
        "--tag=size=:4kb",
        "--tag=size=3mb --focus=row",
        "--tagroot=process,zone",
        "--tagleaf=zone,pid --focus=west,east",
    ],
)
def test_table(files, options):
    assert our_top(*options.split(), *files) == pprof_top(*in_pprof_words(options), *files)


@pytest.mark.parametrize("options", ["", "--normalize", "--normalize --focus=hash --tag=zone=west"])
@pytest.mark.parametrize("kind", ["samples", "cpu"])
def test_comparison(files, options, kind):
    options, unit = f"{options} --sample-type={kind}", "ns" if kind == "cpu" else "count"
    ours = our_top(*options.split(), "--base", files[0], *files[1:], unit=unit)
    assert ours == pprof_top(
        *in_pprof_words(options), "-diff_base", files[0], *files[1:], unit=unit
    )
    assert any(ours[1].values())
    assert (
        ours[1] == pprof_top(*in_pprof_words(options), "-base", files[0], *files[1:], unit=unit)[1]
    )


def test_pprof_reads_our_comparison_as_its_own(files, tmp_path):
    report("--base", files[0], files[1], "-o", tmp_path / "diff")
    assert pprof_top(tmp_path / "diff") == pprof_top("-diff_base", *files[:2])


def stacks(data):
    """The values by stack of names and files."""
    found = {}
    for (stack, _), values in contents(gzip.decompress(data))["samples"].items():
        key = tuple((function[0], function[2]) for chain, *_ in stack for function, *_ in chain)
        found[key] = found.get(key, 0) + values[-1]
    return found


@pytest.mark.parametrize(
    "options",
    [
        "--tagroot=process,zone --tagleaf=pid,size",
        "--tagroot=size,absent,,size --unit=kB",
        "--tagleaf=size --unit=MB",
        "--tagleaf=size --unit=ms",
    ],
)
def test_label_frames(files, options):
    ours = report("--format=pprof", *options.split(), files[0], text=False, errors=None)
    assert stacks(ours) == stacks(pprof("-proto", *options.split(), files[0]))


def two_headers(folder, with_other_types):
    def kept(*others):
        return others if with_other_types else ()

    first = Builder(
        *kept("samples/count"),
        "cpu/milliseconds",
        period_type="cpu/milliseconds",
        period=10,
        time=9 * 10**17,
        duration=5,
        comments=["a", "b"],
    )
    second = Builder(
        "cpu/microseconds",
        *kept("allocs/count"),
        period_type="cpu/microseconds",
        period=7,
        time=8 * 10**17,
        duration=6,
        comments=["b", "c"],
        default_sample_type="cpu",
    )
    return [
        first.add(["main", "work"], *kept(2), 20).write(folder / "1"),
        second.add(["main", "work"], 14, *kept(1)).add(["main"], 0, *kept(5)).write(folder / "2"),
    ]


def test_merged_header(tmp_path):
    paths = two_headers(tmp_path, with_other_types=True)
    ours = contents(gzip.decompress(report("--format=pprof", *paths, text=False, errors=None)))

    # Debian 12's pprof cannot leave out the types that only some profiles have.
    paths = two_headers(tmp_path, with_other_types=release("newest") > 20)
    theirs = contents(gzip.decompress(pprof("-proto", *paths)))
    assert list(ours.pop("samples").values()) == list(theirs.pop("samples").values()) == [[20014]]
    assert ours == theirs


def test_frames_that_the_profile_asks_to_drop(tmp_path):
    builder = Builder(drop_frames="alloc.*|operator\\(\\)", keep_frames="alloc_kept")
    inlined = Place((Line("inner"), Line("alloc_inline"), Line("outer")))
    for count, stack in enumerate(
        [
            ["main", "alloc(int)", "below"],
            ["main", "alloc_kept", "below"],
            ["main", "my_alloc", "operator()(int)", "below"],
            ["alloc", "alloc", "main", ".alloc", "below"],
            ["main", inlined, "below"],
        ]
    ):
        builder.add(stack, 1, 1 << count)
    path = builder.write(tmp_path / "p")
    assert our_top(path) == pprof_top(path)
    assert our_top(path)[1]["below"] == (2, 2)


def test_source_paths_are_tidied(tmp_path):
    random, builder = Random(3), Builder()
    for number in range(300):
        parts = random.choices(["a", "bc", ".", "..", "", "..d"], k=random.randint(0, 6))
        builder.add([Line(f"f{number}", "/".join([*parts, "x.c"]), 1)], 1, 1)
    path = builder.write(tmp_path / "p")
    assert our_top("--lines", path) == pprof_top("-lines", path)


def test_public_profiles(tmp_path):
    """Where there are none, pprof's own encoding of a profile stands in."""
    (tmp_path / "own").write_bytes(pprof("-proto", random_profile(Random(9)).write(tmp_path / "p")))
    paths = [tmp_path / "own", *PUBLIC_PROFILES]
    for path in paths:
        assert our_top(path) == pprof_top(path), path
    small = [path for path in paths if path.stat().st_size < 100_000]
    for options in ["", "--focus=map|libc", "--ignore=next|row"]:
        assert our_top(*options.split(), *small) == pprof_top(*options.split(), *small)
    for path in small[1:]:
        assert our_top("--base", small[0], path) == pprof_top("-diff_base", small[0], path)
