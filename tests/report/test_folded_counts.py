"""Folded text with two counts, with decimals, or with names that end in a number."""

from decimal import Decimal
from random import Random

import pytest

from support.harness import assert_one_line
from support.pprof_build import Builder
from support.reports import folded, pprof_top, report, run_report


def read(text):
    """The text as it is written again, and any warning."""
    outcome = run_report("--format=folded", "-", input=text)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout, outcome.stderr


@pytest.mark.parametrize("seed", range(3))
def test_two_counts_are_the_comparison_of_two_files(seed, tmp_path):
    random = Random(seed)
    names = ["read", "do work", "hash", "sort"]
    stacks = {";".join(random.choices(names, k=random.randint(1, 4))) for _ in range(40)}
    rows = [(stack, random.randint(0, 9), random.randint(0, 9)) for stack in sorted(stacks)]
    for name, form in (("old", "{0} {1}\n"), ("new", "{0} {2}\n"), ("both", "{0} {1} {2}\n")):
        (tmp_path / name).write_text("".join(form.format(*row) for row in rows))

    outcome = run_report(tmp_path / "both")
    assert outcome.stdout == report("--base", tmp_path / "old", tmp_path / "new")
    assert not outcome.stderr
    assert folded(tmp_path / "both") == {stack: b - a for stack, a, b in rows if a != b}


@pytest.mark.parametrize(
    ("text", "wanted", "warning"),
    [
        ("a;w 1 30\nb;w 2 40\nc 5\n", "a;w 1 30\nb;w 2 40\nc 5\n", ""),
        ("w 1 30\nw 1;f 2 40\n", "w\\x201 30\nw 1;f\\x202 40\n", ""),
        ("a;w 1 30\na;w 2 40\n", "a;w\\x201 30\na;w\\x202 40\n", "ambiguous"),
        ("a;w 1 30\na 2 40\n", "a 38\na;w 29\n", ""),
        ("a;w 1 0\n", "a;w -1\n", ""),
        ("a;w 10 30\nb;w 20 5\n", "a;w 20\nb;w -15\n", "ambiguous"),
        ("a 1 2\na;w 1 30\nb 4", "a;w 1 30\na 1 2\nb 4\n", "but not all"),
    ],
    ids=["one count", "caller", "siblings", "bare caller", "gone", "no clue", "cut short"],
)
def test_a_name_that_ends_in_a_number_is_never_misread_silently(text, wanted, warning):
    written, stderr = read(text)
    assert written == wanted
    assert warning in stderr if warning else not stderr


def test_our_own_text_is_never_taken_for_a_comparison(tmp_path):
    path = Builder("samples/count").add(["a", "step 1"], 3).add(["b", "step 2"], 4)
    report(path.write(tmp_path / "p"), "-o", tmp_path / "p.folded")
    outcome = run_report(tmp_path / "p.folded")
    assert (outcome.stdout, outcome.stderr) == (report(tmp_path / "p"), "")


@pytest.mark.parametrize("places", [1, 4, 9])
def test_decimals_add_up_exactly_also_with_whole_counts(places, tmp_path):
    random = Random(places)
    rows = [(f"f{n % 7}", Decimal(random.randint(1, 10**10)).scaleb(-places)) for n in range(50)]
    (tmp_path / "parts").write_text("".join(f"{name} {count:f}\n" for name, count in rows))
    text = report("--format=folded", "-", tmp_path / "parts", input="f0 2\n")
    wanted = {name: sum(c for n, c in [*rows, ("f0", 2)] if n == name) for name, _ in rows}
    assert {name: Decimal(count) for name, count in map(str.split, text.splitlines())} == wanted


def test_decimals_in_a_table_and_in_pprof(tmp_path):
    text = "main;parse 12.5\nmain;draw 37.5\n"
    table = report("-", "-o-", "-o", tmp_path / "p.pb.gz", input=text).splitlines()
    assert table[0] == "samples: 50"
    assert table[4].split() == ["12.5", "25.00%", "12.5", "25.00%", "parse"]
    assert report(tmp_path / "p.pb.gz").splitlines() == table
    assert pprof_top(tmp_path / "p.pb.gz", unit="count")[0] == 50000


def test_decimals_give_way_to_large_counts():
    assert read("a 0.30000000000000004\nb 0.9999999999\n") == ("a 0.3\nb 1\n", "")
    assert read("a 1000000000000.123456789\n") == ("a 1000000000000.123\n", "")
    assert read("a 9000000000000000000.6\n") == ("a 9000000000000000001\n", "")


@pytest.mark.parametrize(
    "data",
    [
        b"--- contentionz 1 ---\ncycles/second = 1000000000\n500 2 @ 0x401010\n",
        b"--- heapz 1 ---\nformat = java\n",
        b"\n# saved\n--- threadz 1 ---\n",
        b"--- mutex:\ncycles/second=1\n",
        b"heap profile: 1: 2 [3: 4] @ heap/1048576\n",
        b"db.connections profile: total 0\n",
        b"\0\0\0\0\3\0\0\0\0\0\0\0\x10\x27\0\0\0\0\0\0",
    ],
    ids=["contention", "java", "threads", "mutex", "heap", "custom", "32 bits"],
)
def test_old_formats_of_pprof_are_named(data, tmp_path):
    (tmp_path / "old").write_bytes(data)
    assert_one_line(run_report(tmp_path / "old"), 1, "old formats", "pprof -proto")


def test_normalizing_does_not_round_small_counts_away(tmp_path):
    (tmp_path / "old").write_text("a 50\nb 50\n")
    text = "".join(f"{'a' if n < 300 else 'b'};f{n} 1\n" for n in range(400))
    table = report("--base", tmp_path / "old", "--normalize", "-", input=text)
    assert table.startswith("samples: 100 in the base, 100 now")
    totals = {row.split()[-1]: row.split()[1] for row in table.splitlines()[3:]}
    assert (totals["a"], totals["b"]) == ("75", "25")
