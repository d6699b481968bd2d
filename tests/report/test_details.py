"""--hide, --show, --sort, --callers, --source, JSON, and what a comparison makes of its noise."""

from random import Random

import pytest

from support.harness import assert_one_line
from support.pprof_build import Builder, Line
from support.reports import as_json, our_top, pprof_top, random_profile, report, run_report


def counts(path, **stacks):
    """A keyword is a stack, with __ between its frames."""
    path.write_text("".join(f"{stack.replace('__', ';')} {n}\n" for stack, n in stacks.items()))
    return path


def cells(*arguments, **options):
    return [row.split() for row in report(*arguments, **options).splitlines()[3:]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "flags",
    [
        "hide=read",
        "show=sort|hash_key",
        r"hide=hash\.c",
        "focus=read hide=read show=_[rp]",
    ],
)
def test_hide_and_show_agree_with_pprof(tmp_path, seed, flags):
    path = random_profile(Random(seed)).write(tmp_path / "p.pb.gz")

    assert our_top(*(f"--{flag}" for flag in flags.split()), path) == pprof_top(
        *(f"-{flag}" for flag in flags.split()), path
    )


def test_show_keeps_the_unnamed_frames_of_a_file_that_it_names(tmp_path):
    path = random_profile(Random(0)).write(tmp_path / "p.pb.gz")
    whole, table = our_top("--show=libwork", path)
    their_whole, their_table = pprof_top("-show=libwork", path)

    assert table.pop("[libwork.so]")[1] == pprof_top(path)[1]["[libwork.so]"][1]
    assert whole == their_whole
    assert {name: row[1] for name, row in table.items()} == {
        name: row[1] for name, row in their_table.items()
    }


def test_json_agrees_with_pprof(tmp_path):
    path = random_profile(Random(1)).write(tmp_path / "p.pb.gz")
    report(path, "-o", tmp_path / "p.JSON")
    result, (whole, table) = as_json("-n", 1, path), pprof_top(path)

    assert (result["total"], result["unit"]) == (whole, "nanoseconds")
    assert {row["name"]: (row["self"], row["total"]) for row in result["functions"]} == table
    assert (tmp_path / "p.JSON").read_text() == report("--format", "json", path)


def test_functions_of_one_name_are_apart_in_json_and_the_table_says_so(tmp_path):
    builder = Builder("samples/count")
    builder.add([Line("__init__", "a.py", 1)], 3).add([Line("__init__", "b\x1b.py", 1)], 4)
    path = builder.add([Line("alone", "a.py", 9)], 9).write(tmp_path / "p.pb.gz")

    found = {(row["name"], row["file"]): row["self"] for row in as_json(path)["functions"]}
    assert found == {("__init__", "a.py"): 3, ("__init__", "b\x1b.py"): 4, ("alone", "a.py"): 9}
    assert report(path).splitlines()[-1].startswith("Merged by name: __init__;")
    assert "Merged" not in report("-n", 1, path) + report("--lines", path)


def test_sort_by_total(tmp_path):
    path = counts(tmp_path / "p", main__a__leaf=5, main__b=4)

    assert [row[-1] for row in cells("-n", 2, path)[:2]] == ["leaf", "b"]
    assert [row[-1] for row in cells("--sort", "total", path)] == ["main", "a", "leaf", "b"]
    assert cells("--sort", "total", "-n", 1, path)[0][-1] == "main"


def test_callers_and_callees(tmp_path):
    path = counts(tmp_path / "p", a__f=8, b__f__g=4, b__f__g__h=2, a__f__f__k=1, a__g=100)

    assert [(row[0], row[2], " ".join(row[4:])) for row in cells("--callers", "^f$", path)] == [
        ("8", "9", "from a"), ("0", "6", "from b"), ("0", "1", "from f"), ("8", "15", "f"),
        ("4", "6", "to g"), ("0", "1", "to f"), ("1", "1", "to k"),
    ]  # fmt: skip
    assert "--callers matches no function" in run_report("--callers", "z", path).stderr


@pytest.mark.parametrize("start, ending", [("", "\n"), ("\ufeff", "\r\n")])
def test_source_has_the_cost_of_each_line(tmp_path, start, ending):
    (tmp_path / "src").mkdir()
    lines = [f"line\t{n}\x1b" for n in range(1, 21)]
    (tmp_path / "src" / "a.c").write_bytes((start + ending.join(lines)).encode())
    first, second = (Line("f", "/built/elsewhere/src/a.c", line) for line in (1, 12))
    builder = (
        Builder("samples/count").add([first], 3).add([second, "g"], 4).add([second, second], 2)
    )
    path = builder.write(tmp_path / "p.pb.gz")

    head, *rows = cells("--source", "^f$", path, cwd=tmp_path)
    assert head[::2] == ["5", "9", "f", first.file]
    assert [row[-3:] for row in rows] == [
        [str(n), "line", f"{n}\\x1b"] for n in (1, 2, 3, 10, 11, 12, 13, 14)
    ]
    assert [(row[0], row[2], row[4]) for row in rows if len(row) > 3] == [
        ("3", "3", "1"),
        ("2", "6", "12"),
    ]
    assert "which is not here" in report("--source", "^f$", path, cwd="/")


def test_small_changes_are_marked(tmp_path):
    """Two standard deviations of 100 against 120 are 30."""
    base = counts(tmp_path / "base", noisy=100, grown=100, same=100)
    new = counts(tmp_path / "new", noisy=120, grown=140, same=100)

    assert {row[-1]: row[3][-1] for row in cells("--base", base, new)} == {
        "grown": "%",
        "noisy": "~",
    }
    marked = {
        row["name"] for row in as_json("--base", base, new)["functions"] if row["self_within_error"]
    }
    assert marked == {"noisy", "same"}


def test_reruns_are_mostly_within_the_error(tmp_path):
    """Of 400 functions whose samples are drawn twice, about 5% should stand out."""
    random = Random(1)

    def drawn(name, rate):
        names = random.choices([f"f{n}" for n in range(400)], k=400 * rate)
        return counts(tmp_path / name, **{name: names.count(name) for name in set(names)})

    for flags, rate in ([], 40), (["--normalize"], 10):
        rows = as_json(*flags, "--base", drawn("base", 40), drawn("new", rate))["functions"]
        assert 6 <= sum(not row["self_within_error"] for row in rows) <= 36


@pytest.mark.parametrize(
    ("before", "after", "flags", "status"),
    [
        (10_000, 11_100, [], 3),
        (10_000, 10_900, [], 0),
        (10, 15, [], 0),
        (10_000, 5_000, [], 0),
        (10_000, 20_000, ["--focus", "other"], 0),
        (0, 100, ["--focus", "work"], 3),
        (10, 10, ["--focus", "nothing"], 1),
    ],
)
def test_fail_above(tmp_path, before, after, flags, status):
    base, new = (
        counts(tmp_path / "base", work=before, other=1),
        counts(tmp_path / "new", work=after, other=1),
    )
    outcome = run_report("--base", base, "--fail-above", 10, *flags, new)

    assert outcome.returncode == status and "in the base" in outcome.stdout
    if before and status == 3:
        assert_one_line(
            run_report("--base", base, "--fail-above", "10%", new, "-o", tmp_path / "x.txt"),
            3,
            "11.0%",
        )
