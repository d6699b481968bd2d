"""A wall clock that can be set for one process, and leaves the machine's alone."""

from support.harness import compile_workload

DAY = 86400


class WrongClock:
    def __init__(self, folder):
        library = compile_workload("wrong_clock", folder / "clock.so", "-shared", "-fPIC")
        self._file = folder / "clock-error"
        self.env = {"LD_PRELOAD": str(library), "CLOCK_ERROR": str(self._file)}
        self.prefix = ["env", *(f"{key}={value}" for key, value in self.env.items())]

    def set(self, error):
        """From now on, the clock is that many seconds ahead."""
        draft = self._file.with_suffix(".new")
        draft.write_text(str(error))
        draft.rename(self._file)
