"""What a table must not drop, and what it need not show."""

import subprocess
from collections import Counter
from random import Random

import pytest

from support.harness import PATIENCE
from support.pprof_build import Builder, Line
from support.reports import folded, pprof_program, report
from support.timelines import HEADER, mark, marks_text


def rows(*arguments, **options):
    """The name, self and total of each."""
    lines = report("--sample-type=samples", *arguments, **options).splitlines()[3:]
    cells = (line.split(None, 4) for line in lines if "%" in line)
    return [(cell[4], int(cell[0]), int(cell[2])) for cell in cells]


@pytest.mark.parametrize("limit", [1, 3, 12])
def test_every_group_has_its_total_whatever_the_limit(limit, tmp_path):
    random, builder, totals = Random(limit), Builder("samples/count"), Counter()
    counts = random.sample(range(1, 1000), 30)
    for number, count in enumerate(counts):
        builder.add([f"f{number}"], count, team=(team := random.choice("abcdefg")))
        totals[team] += count
    path = builder.write(tmp_path / "p")

    for form, prefix in (("top", "team="), ("tree", "")):
        found = rows(path, "--by=team", f"-n{limit}", f"--format={form}")
        groups = [(name.removeprefix(prefix), total) for name, own, total in found if not own]
        assert groups == totals.most_common()
        assert sorted(own for _, own, _ in found if own) == sorted(counts)[-limit:]


GAPS = "main;[gap];leaf 6\nmain;[gap];mid;[gap];leaf 2\n[rare stacks] 1\n"


def test_a_gap_is_in_trees_but_is_no_function():
    assert rows("-", input=GAPS) == [
        *(("leaf", 8, 8), ("[rare stacks]", 1, 1), ("main", 0, 8), ("mid", 0, 2))
    ]
    assert ("[gap]", 0, 8) in rows("-", "--format=tree", input=GAPS)
    assert folded("-", input=GAPS)["main;[gap];leaf"] == 6


def test_a_gap_that_ends_a_stack_keeps_its_samples():
    assert rows("-", input="main;[gap] 3\n") == [("[gap]", 3, 3), ("main", 0, 3)]


@pytest.mark.parametrize("source", ["pprof", "folded"])
def test_pprof_shows_names_in_angle_brackets(source, tmp_path):
    """The builder gives each function two equal names, as stacktap 0.1.0 did."""
    if source == "pprof":
        stack = [Line("<module>", "a.py", 1), Line("f.<locals>.<lambda>", "a.py", 2)]
        Builder().add(stack, 1, 1).write(tmp_path / "p")
    else:
        (tmp_path / "p").write_text("<module>;f.<locals>.<lambda> 1\n")
    report(tmp_path / "p", "-o", tmp_path / "new.pb.gz")

    command = [pprof_program(), "-top", tmp_path / "new.pb.gz"]
    table = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE).stdout
    assert [row.split()[-1] for row in table.splitlines()[-2:]] == [
        *("f.<locals>.<lambda>", "<module>")
    ]


def test_marks_with_a_space_after_each_comma():
    table = [row[::-1] for row in (HEADER, mark("load", 1, "text"), mark("done", 2))]
    plain = marks_text(table)
    assert report("--marks=-", input=plain.replace(",", ", ")) == report("--marks=-", input=plain)
