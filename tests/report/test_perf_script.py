"""The text of perf script, in its several forms. tests/live has it from the real perf."""

import pytest

from support.harness import assert_one_line
from support.reports import folded, run_report

TEXT = """# ========
# cmdline : perf record -g
Web Content 2 12/13 [001] 51.250000:     250000 cpu-clock:ppp:
\tffffffff8172c2a5 kmem_cache_free+0x65 ([kernel.kallsyms])
\t 1191 (anonymous namespace)::leaf(void (*)(int))+0x1 (inlined)
  leaf.c:12
\t 1100 [unknown] (/tmp/a b (deleted))

        app    14 52.000001:     250000 cpu-clock:ppp:  4010 main+0x10 (/bin/app)
        app    14 52.000002:          7 page-faults:  4010 touch (/bin/app)
        app    14 52.000003: sched:sched_switch: prev_comm=app prev_prio=120 ==> next_comm=a
"""
FIRST = "Web Content 2;[a b (deleted)];(anonymous namespace)::leaf(void (*)(int));kmem_cache_free"


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_each_event_is_a_sample_type(tmp_path, encoding, ending):
    path = tmp_path / "out.perf"
    path.write_bytes(TEXT.replace("\n", ending).encode(encoding))

    assert folded("--sample-type", "cpu", path) == {FIRST: 250000, "app;main": 250000}
    assert folded("--sample-type", "page-faults", path) == {"app;touch": 7}
    assert folded("--sample-type", "sched:sched_switch", path) == {"app;<unknown>": 1}
    assert folded("--sample-type", "cpu", "--tag", "pid=12", "--tag", "tid=13", path) == {
        FIRST: 250000
    }


def test_other_text_in_it_is_refused(tmp_path):
    (tmp_path / "p").write_text(TEXT + "Processed 4 events\n")

    assert_one_line(run_report(tmp_path / "p"), 1, "line 12", "neither a sample nor a frame")
