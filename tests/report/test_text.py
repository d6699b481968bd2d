"""The table, the tree and folded text, on profiles small enough to add up by eye."""

import os
import pty
import re
import subprocess

import pytest

from support.harness import STACKTAP, assert_one_line
from support.pprof_build import Builder, File, Line, Place
from support.reports import folded, report, run_report

MS = 10**6


@pytest.fixture
def path(tmp_path):
    work = [Place((Line("mix", "mix.h", 3), Line("work", "work.c", line))) for line in (10, 20)]
    builder = Builder(period=10 * MS, duration=2000 * MS)
    builder.add(["main", work[0]], 50, 500 * MS, process="web", pid=7)
    builder.add(["main", work[1], "main"], 20, 200 * MS, process="web", pid=8)
    builder.add(["main", "query"], 25, 250 * MS, process="db", pid=9)
    return builder.add(["[lost]"], 5, 50 * MS).write(tmp_path / "p")


def rows(text):
    """Without the padding of the numbers, but with the indentation of the names."""
    return [re.sub(r"^ +| +(?=[-+\d])", " ", line).strip() for line in text.splitlines()[3:]]


def test_table_counts_recursion_once(path):
    text = report(path)
    assert text.startswith("cpu: 1s in 2s\n")
    assert rows(text) == [
        "500ms 50.00% 700ms 70.00%  mix",
        "250ms 25.00% 250ms 25.00%  query",
        "200ms 20.00% 950ms 95.00%  main",
        "50ms 5.00% 50ms 5.00%  [lost]",
        "0 0.00% 700ms 70.00%  work",
    ]
    assert rows(report(path, "-n2"))[2:] == ["3 more; --limit 0 shows all"]
    assert report(path, "--focus=query").startswith("cpu: 1s in 2s; showing 250ms (25.00%)\n")


def test_table_by_label_and_line(path):
    assert rows(report(path, "--by=process", "--lines", "--sample-type=samples")) == [
        "0 0.00% 70 70.00%  process=web",
        "50 50.00% 70 70.00%    mix mix.h:3",
        "20 20.00% 70 70.00%    main",
        "0 0.00% 50 50.00%    work work.c:10",
        "0 0.00% 20 20.00%    work work.c:20",
        "",
        "0 0.00% 25 25.00%  process=db",
        "25 25.00% 25 25.00%    query",
        "0 0.00% 25 25.00%    main",
        "",
        "0 0.00% 5 5.00%  process=<none>",
        "5 5.00% 5 5.00%    [lost]",
    ]


def test_tree_is_rooted_at_the_process(path):
    assert rows(report(path, "--format=tree", "--unit=s")) == [
        "0 0.00% 0.70s 70.00%  web",
        "0 0.00% 0.70s 70.00%    main",
        "0 0.00% 0.70s 70.00%      work",
        "0.50s 50.00% 0.70s 70.00%        mix",
        "0.20s 20.00% 0.20s 20.00%          main",
        "0 0.00% 0.25s 25.00%  db",
        "0 0.00% 0.25s 25.00%    main",
        "0.25s 25.00% 0.25s 25.00%      query",
        "0.05s 5.00% 0.05s 5.00%  [lost]",
    ]
    names = [row.split()[-1] for row in rows(report(path, "--format=tree", "-n5"))]
    assert names == ["web", "main", "work", "mix", "db", "all"]


def test_folded_roots_and_counts(path, tmp_path):
    assert folded(path)["db;main;query"] == 25
    assert folded(path, "--sample-type=cpu")["db;main;query"] == 250 * MS
    assert folded(path, "--by=pid")["9;main;query"] == 25
    assert folded(path, "--tagroot=pid", "--tagleaf=process", "--ignore=work") == {
        "9;main;query;db": 25,
        ";[lost];": 5,
    }
    Builder("cpu/milliseconds", period=10 * MS).add(["main"], 70).add([], 10).write(
        tmp_path / "time"
    )
    assert folded(tmp_path / "time") == {"main": 7, "<unknown>": 1}


def test_largest_changes_come_first(tmp_path):
    (tmp_path / "old").write_text("main;gone 30\nmain;same 10\nmain;grew 60\n")
    (tmp_path / "new").write_text("main;new 15\nmain;same 10\nmain;grew 75\n")
    text = report("--base", tmp_path / "old", tmp_path / "new")
    assert text.startswith("samples: 100 in the base, 100 now, 0 (+0.00%)\n")
    changes = [
        "30 0 -30 -30.00% -30 -30.00%   gone",
        "60 75 +15 +15.00%~ +15 +15.00%~  grew",
        "0 15 +15 +15.00% +15 +15.00%   new",
    ]
    assert rows(text) == changes
    tree = rows(report("--base", tmp_path / "old", tmp_path / "new", "--format=tree"))
    assert tree == [
        "100 100 0 0.00% 0 0.00%   main",
        *(re.sub(r"(\w+)$", r"  \1", row) for row in changes),
    ]


def test_a_function_that_the_base_lacks_is_still_shown_as_a_change(tmp_path):
    (tmp_path / "old").write_text("main;same 10\n")
    text = report("--base", tmp_path / "old", "--focus=new", "-", input="main;same 10\nnew 5\n")
    assert text.startswith("samples: 10 in the base; showing 0 of it, 5 now, +5 (+50.00%)\n")
    assert rows(text) == ["0 5 +5 +50.00% +5 +50.00%   new"]


@pytest.mark.parametrize(
    ("tags", "count"),
    [
        ("pid=7,9", 75),
        ("pid=^[78]$", 70),
        ("process=^w.{1,2}$", 70),
        ("process=web process=db", 95),
        ("process=web pid=8:", 20),
    ],
)
def test_tags_of_one_key_are_alternatives_and_keys_must_all_hold(path, tags, count):
    assert sum(folded(path, *(f"--tag={tag}" for tag in tags.split())).values()) == count


@pytest.mark.parametrize(
    "option", ["tagroot=pid,pod", "tagleaf=pod", "by=pod", "focus=pod", "ignore=pod", "tag=pod=."]
)
def test_what_matches_nothing_gets_a_warning(path, option):
    outcome = run_report(path, f"--{option}")
    (line,) = outcome.stderr.splitlines()
    assert outcome.returncode == 0 and f"warning: --{option.split('=')[0]}" in line


def test_mangled_names_from_other_producers_are_made_readable(tmp_path):
    Builder().add(["_ZN4shop4Cart3addEi"], 1, 1).write(tmp_path / "p")
    assert folded(tmp_path / "p", "--focus=Cart::add") == {"shop::Cart::add": 1}


def test_names_that_take_for_ever_to_demangle_are_left():
    names = [f"_RNvMINvC1a1bFGZZZZZZZZZ_EuEu5c{number:04}" for number in range(5000)]
    outcome = run_report("-", "--format=folded", input=";".join(names) + " 1")
    assert outcome.stdout == ";".join(names) + " 1\n" and "demangling" in outcome.stderr


@pytest.mark.parametrize("kind", ["top", "tree", "folded"])
def test_names_stay_text(kind, tmp_path):
    nasty = b"a\x1b]0:x\x07\n\r\xc2\x9b\xe2\x80\xae\xff\0z"
    builder = Builder(nasty.decode("latin-1") + "/count").add(
        [Line(nasty, "\x1b[H", 1)], 1, **{"k\x1b": nasty}
    )
    text = report(
        builder.write(tmp_path / "p"),
        "--lines",
        "--by=k\x1b",
        f"--format={kind}",
        text=False,
        errors=None,
    ).decode()
    assert text.replace("\n", "").isprintable()
    assert text.count(r"a\x1b]0:x\x07\x0a\x0d\xc2\x9b\xe2\x80\xae\xff\x00z") == 2


def test_endless_backtracking_is_stopped(tmp_path):
    Builder(drop_frames="(a+)+$(?<!.)").add(["main", "a" * 60], 1, 1).write(tmp_path / "p")
    outcome = run_report(tmp_path / "p", "--format=folded")
    assert "backtracks" in outcome.stderr and outcome.stdout == f"main;{'a' * 60} 1\n"
    assert_one_line(run_report("-", "--focus=^(a+)+$", input="a" * 60 + "b 1"), 1, "backtracks")


def test_a_pattern_that_is_slow_on_each_of_many_names_is_given_up(tmp_path):
    stack = [f"{'a' * 16}b{number}" for number in range(20000)]
    Builder(drop_frames="(a+)+$").add(stack, 1, 1).write(tmp_path / "p")
    outcome = run_report(tmp_path / "p", "--format=folded")
    assert "backtracks" in outcome.stderr and outcome.stdout == ";".join(stack) + " 1\n"


def test_names_made_from_long_texts_are_cut(tmp_path):
    """Or each line, label set and address would cost a megabyte."""
    long, cut = "x" * 2**20, "x" * 4096
    stack = [Line(long, long, 7), Place((), File(long), 0x2000)]
    path = Builder().add(stack, 1, 1, process=[long, "more"]).write(tmp_path / "p")
    assert folded(path) == {f"{cut};{long};[{cut}]": 1}
    assert folded(path, "--lines", "--tagroot=process") == {
        f"{cut} process;{cut} {cut}:7;[{cut}]": 1
    }


def test_a_terminal_gets_a_screenful_and_no_binary(tmp_path):
    (tmp_path / "p").write_text("".join(f"f{n} 1\n" for n in range(50)))
    ours, theirs = pty.openpty()
    command = [STACKTAP, "report", tmp_path / "p"]
    refused = subprocess.run(
        [*command, "--format=pprof"], stdout=theirs, stderr=subprocess.PIPE, text=True
    )
    assert refused.returncode == 1 and "binary" in refused.stderr
    process, shown = subprocess.Popen(command, stdout=theirs), b""
    while b"shows all" not in shown:
        shown += os.read(ours, 4096)
    assert process.wait() == 0 and b"\n10 more" in shown
    os.close(ours)
    os.close(theirs)


def test_formats_go_by_the_ending(path, tmp_path):
    starts = {"a.txt": b"cpu: ", "a.folded": b"[lost] 5", "a.html": b"<!", "a.pb.gz": b"\x1f\x8b"}
    assert not report(path, *(f"-o{name}" for name in starts), cwd=tmp_path)
    assert all((tmp_path / name).read_bytes().startswith(start) for name, start in starts.items())
    assert_one_line(run_report(path, "-o/dev/full", "--format=tree"), 1, "No space")
    assert_one_line(run_report(path, "--sample-type=wall"), 1, "'wall'", "samples, cpu")
