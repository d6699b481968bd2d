"""The builds of PHP, Ruby and Perl to test: Debian's, and those that install-deps.sh provides.

Any other build is tested too if it is put where those are, as in build/php/NAME/bin/php.
"""

import functools
import json
import os
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from support.frames import source_frames
from support.harness import BUILD, WORKLOADS, reaches_entry
from support.runtimes import version_marks

VERSIONS = {"php": ["8.1", "8.5"], "ruby": ["3.2", "3.3", "3.4", "4.0"], "perl": ["5.32", "5.44"]}
ENDINGS = {"php": "php", "ruby": "rb", "perl": "pl"}
OPCACHE = ["enable_cli=1", "file_update_protection=0", "jit_buffer_size=32M"]


@dataclass(frozen=True)
class Interpreter:
    language: str
    build: str
    program: Path
    jit: str = ""  # for PHP, its mode

    def __str__(self):
        return "-".join(filter(None, [self.language, self.build, self.jit]))

    @functools.cached_property
    def version(self):
        text = subprocess.check_output([self.program, "-v"], text=True)
        return tuple(map(int, re.search(r"(\d+)\.(\d+)", text).groups()))

    @functools.cached_property
    def _php_flags(self):
        """No configuration file is read, and only the modules that are not built in are loaded."""
        modules = subprocess.check_output([self.program, "-nm"], text=True).lower()
        settings = ["extension=xml"] * ("\nxml\n" not in modules)
        if self.jit:
            settings += ["zend_extension=opcache"] * ("opcache" not in modules)
            settings += [f"opcache.{setting}" for setting in [*OPCACHE, f"jit={self.jit}"]]
        return ["-n", *(f"-d{setting}" for setting in settings)]

    @property
    def command(self):
        if self.language == "php":
            return [self.program, *self._php_flags]
        return [self.program, *["--yjit", "--yjit-call-threshold=1"] * bool(self.jit)]

    def script(self, name):
        return WORKLOADS / self.language / f"{name}.{ENDINGS[self.language]}"

    def run(self, name, *arguments):
        return [*self.command, self.script(name), *arguments]

    def evaluate(self, **sources):
        """The command that runs the source for this language."""
        return [*self.command, "-r" if self.language == "php" else "-e", sources[self.language]]

    def as_told(self, stack):
        """Takes out of a stack what the language's own backtrace cannot be compared in."""
        return ruby_frames(stack, self.version) if self.language == "ruby" else list(stack)


def ruby_frames(stack, version):
    """Before 3.4, a backtrace has no classes, and a rescue clause follows its method."""
    frames = []
    for name, file, line in stack:
        if version < (3, 4):
            name = re.sub(r"[A-Z][\w:]*[#.]", "", name)
        if name.startswith("rescue in "):
            name = frames.pop()[0]

        # A backtrace puts a method that is built in where its caller is.
        is_built_in = file in (None, "<cfunc>") or file.startswith("<internal:")
        frames.append(
            (name, *(frames[-1][1:] if frames else [None] * 2))
            if is_built_in
            else (name, file, line)
        )
    return frames


def builds_of(language):
    found = {path.parents[1].name for path in BUILD.glob(f"{language}/*/bin/{language}")}
    yield Interpreter(language, "debian", Path("/usr/bin", language).resolve())
    for name in sorted({*VERSIONS[language], *found}):
        yield Interpreter(language, name, BUILD / language / name / "bin" / language)


def with_jits(build):
    """Ruby 3.1 has a JIT only on x86-64, and conda-forge's 3.2 has none."""
    has_yjit = build.build != "3.2" and (build.build != "debian" or os.uname().machine == "x86_64")
    jits = {"php": ["tracing", "function"], "ruby": ["yjit"] * has_yjit, "perl": []}
    return [build, *(replace(build, jit=jit) for jit in jits[build.language])]


BUILDS = [build for language in VERSIONS for build in builds_of(language)]
EVERY = [each for build in BUILDS for each in with_jits(build)]
DEBIANS = {build.language: build for build in BUILDS if build.build == "debian"}
IN_CI = {"php-debian", "php-debian-tracing", "php-8.5-tracing", "ruby-debian", "ruby-4.0-yjit"}
IN_CI |= {"perl-debian"}


def on_interpreters(interpreters, language=None, in_ci=IN_CI):
    """Runs a test with each of those, or those of one language, as `interpreter`."""
    cases = [
        pytest.param(each, id=str(each), marks=version_marks(each.program, str(each) in in_ci))
        for each in interpreters
        if language in (None, each.language)
    ]
    return pytest.mark.parametrize("interpreter", cases)


each_interpreter = on_interpreters(EVERY)
each_language = on_interpreters(DEBIANS.values())


def read_stack(line):
    return [tuple(frame) for frame in json.loads(line)]


def start_scenes(target, interpreter):
    """Starts a process for each scene, which sleeps. Returns its own backtrace, by its pid."""
    told, pipes = {}, {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    while line := target.start(*interpreter.run("scenes", len(told)), **pipes).stdout.readline():
        told[target.started[-1].pid] = read_stack(line)
    assert target.started[-1].wait() == 0
    return told


def up_to_stop(stack):
    """The frames of a scene, down to its call of stop(). It is empty for any other stack."""
    ends = [i for i, (name, _, _) in enumerate(stack) if re.search(r"\bstop$", name)]
    return stack[: ends[-1] + 1] if ends else []


def scene_of(sample):
    return up_to_stop(source_frames(sample))


def is_whole(sample):
    """A fiber has no native frames before its first function."""
    starts = {"__libc_start_main", "start_thread", "_dl_start"} & {*sample.names[:2]}
    return not sample.marker and bool(
        starts or not sample.frames[0].mapping or reaches_entry(sample)
    )
