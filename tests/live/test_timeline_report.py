"""report cuts a timeline that record wrote."""

from support.pprof import total
from support.reports import folded


def test_two_cuts_share_out_a_recorded_timeline(record, workload, folder):
    path = folder / "timeline.pb.gz"
    result = record("--timeline", "-o", path, "--", workload("shares", "-g"), 0.3)
    times = [(sample.labels.get("timestamp"), sample) for sample in result.samples]
    timed = sorted(time for time, _ in times if time)
    middle = timed[len(timed) // 2] // 1000
    marks = folder / "marks.csv"
    marks.write_text(
        f"name,wall_time_us,steady_time_ns,vm_kb,rss_kb,metadata,pid,tid\nhalf,{middle},1,0,0,,0,0"
    )
    for flag, is_early in ("--to", True), ("--from", False):
        kept = [sample for time, sample in times if time and (time < middle * 1000) == is_early]
        assert sum(folded(path, "--marks", marks, flag, "half").values()) == total(kept) > 0
