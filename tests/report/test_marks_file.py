"""report --marks reads what Python's csv module and spreadsheets write, and refuses the rest."""

import csv
import random
import re

import pytest

from support.reports import report, run_report
from support.timelines import HEADER, mark, marks_text, write_marks

MARKS = [
    mark("start", 0, 'a, "b"; c'),
    mark("other", 0.5, pid=8, rss=50000),
    mark("script", 1, pid=0),
    mark("'=end", 2.25, "x\ny\x1b[2J", rss=700),
]
ROWS = [HEADER, *MARKS]
TABLE = r"""4 marks

seconds change rss kB change vm kB change pid tid mark
0.000000 - 1000 - 10000 - 7 7 start a, "b"; c
0.500000 +0.500000 50000 - 59000 - 8 8 other
1.000000 +0.500000 - - - - 0 0 script
2.250000 +1.250000 700 -300 9700 -300 7 7 =end x\x0ay\x1b[2J

pid 7: rss 700 to 1000 kB, vm 9700 to 10000 kB
pid 8: rss 50000 to 50000 kB, vm 59000 to 59000 kB
"""


def numbers_as(spell):
    return [[spell(cell) if isinstance(cell, int) else cell for cell in row] for row in ROWS]


SAVED = {
    "plain": marks_text(ROWS).encode(),
    "bom, quoted": marks_text(ROWS, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "unicode text": marks_text(ROWS, delimiter="\t").encode("utf-16"),
    "reordered": marks_text([HEADER, *MARKS[::-1]], lineterminator="\n").encode(),
    "blanks": marks_text([[*row, "", ""] for row in [*ROWS, [""] * 8, []]]).encode(),
    "columns added": marks_text(["id", *row, "remarks"] for row in ROWS).encode(),
    "columns moved": marks_text(row[::-1] for row in ROWS).encode(),
    "spaces": marks_text([[f" {name} " for name in HEADER], ["  "], *MARKS]).encode(),
    "decimals": marks_text(numbers_as("{}.0".format)).encode(),
    "decimal commas": marks_text(numbers_as("{},00".format), delimiter=";").encode(),
    "exponents": marks_text(numbers_as("{:.14E}".format)).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_table_compares_memory_within_a_process(form, tmp_path):
    (tmp_path / "m.csv").write_bytes(SAVED[form])
    assert re.sub(r"(?m)^ +| +(?= )", "", report("--marks", tmp_path / "m.csv")) == TABLE


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("a,1,2,3,4,,5", "7 columns"),
        ("a,1,2,3,4,,5,6,7", "9 columns"),
        ("a,1,2.5,3,4,,5,6", "not a whole number"),
        ("a,1,2,1.000,4,,5,6", "not a whole number"),
        ("a,1,-2,3,4,,5,6", "not a whole number"),
        ("a,1.798E+15,2,3,4,,5,6", "lost digits"),
        ("a,1,2,3,4,,4294967296,6", "too large"),
        ('"a,1,2,3,4,,5,6', "never closed"),
        ('"a"b,1,2,3,4,,5,6', "out of place"),
        pytest.param("a" * 70000, "too long", id="long cell"),
        pytest.param("," * 70000, "too long", id="many cells"),
    ],
)
def test_bad_row_is_named_by_file_and_line(row, complaint, tmp_path):
    (tmp_path / "m.csv").write_bytes((marks_text(ROWS) + row).encode())
    outcome = run_report("--marks", tmp_path / "m.csv")
    assert (outcome.returncode, outcome.stdout) == (1, "")
    assert re.fullmatch(f".*m.csv: line 7: .*{complaint}.*\n", outcome.stderr)


@pytest.mark.parametrize(("spell", "place"), [(str, 1), ("{:.11E}".format, 5)])
def test_row_of_totals_is_no_mark(spell, place):
    totals = [spell(sum(c)) if isinstance(c[0], int) else "Sum" for c in zip(*MARKS, strict=True)]
    outcome = run_report("--marks", "-", input=marks_text([*ROWS[:place], totals, *ROWS[place:]]))
    line = 1 + marks_text(ROWS[:place]).count("\n")
    assert (outcome.returncode, outcome.stdout) == (1, "")
    assert re.search(f"line {line}: .* total ", outcome.stderr)


@pytest.mark.parametrize("text", ["", "\n", "name,time\n", marks_text(MARKS)])
def test_bad_header_is_refused(text):
    outcome = run_report("--marks", "-", input=text)
    assert outcome.returncode == 1 and re.search(r"stdin: line \d: ", outcome.stderr)


def test_any_text_survives(tmp_path):
    rng = random.Random(1)
    names = ["".join(rng.choices("ab,;\"\r\n\t=+-@' é", k=rng.randint(1, 6))) for _ in range(500)]
    guarded = ["'" + name if name[0] in "=+-@\t\r'" else name for name in names]
    path = write_marks(tmp_path / "m.csv", *(mark(name, 1) for name in guarded))
    shown = [row.split("7       7  ", 1)[1] for row in report("--marks", path).split("\n")[3:503]]
    assert shown == [re.sub("[\r\n\t]", lambda c: f"\\x{ord(c[0]):02x}", name) for name in names]


def test_damage_gives_a_table_or_one_line(tmp_path):
    rng = random.Random(2)
    for _ in range(150):
        data = bytearray(rng.choice(list(SAVED.values())))
        at = rng.randrange(len(data))
        data[at : at + rng.randint(0, 9)] = rng.choices(b'",;\n\0\xffE.9', k=rng.randint(0, 3))
        (tmp_path / "m.csv").write_bytes(data)
        outcome = run_report("--marks", tmp_path / "m.csv")
        if outcome.returncode:
            assert outcome.returncode == 1, data
            assert re.fullmatch(r".*m.csv: (line|offset) \d+: .*\n", outcome.stderr), data
        else:
            assert re.match(r"\d marks?\n", outcome.stdout), data


@pytest.mark.parametrize(
    ("header", "complaint"),
    [(HEADER[:-1], "no column 'tid'"), ([*HEADER, "pid"], "more than one column 'pid'")],
)
def test_a_missing_or_repeated_column_is_named(header, complaint):
    outcome = run_report("--marks", "-", input=marks_text([header]))
    assert outcome.returncode == 1 and complaint in outcome.stderr
