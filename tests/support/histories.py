"""Folders of made-up windows, in which one has a spike."""

from support.pprof_build import Builder

SECOND, PERIOD = 10**9, 10**7
START = 1_800_000_000  # 2027-01-15 08:00:00 UTC


def window(minute, spike=0, length=60):
    """A web server keeps one CPU busy, and a database half of one. A backup takes `spike` more."""
    builder = Builder(time=(START + 60 * minute) * SECOND, duration=length * SECOND, period=PERIOD)
    work = {("nginx", "serve"): 100, ("postgres", "scan"): 50, ("tar", "compress"): 100 * spike}
    for (process, function), rate in work.items():
        unit = {"tar": "backup.service"}.get(process, "session-1.scope")
        count = int(rate * length)
        if count:
            builder.add(
                ["main", function], count, count * PERIOD, process=process, systemd_unit=unit
            )
    return builder


def write_history(folder, minutes, spike_at):
    folder.mkdir(exist_ok=True)
    for minute in minutes:
        window(minute, spike=2 * (minute == spike_at)).write(folder / f"{minute:05}.pb.gz")
    return folder
