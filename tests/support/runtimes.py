"""Marks for tests that need a language runtime. A missing runtime skips its tests, visibly."""

import shutil

import pytest


def needs(*programs):
    """A mark that skips a test unless all of these programs, by name or path, are installed."""
    missing = [str(program) for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"{' and '.join(missing)} is not installed")


def require(program):
    """Returns the program, or skips the running test. This is needs() for a fixture or a helper."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return program


def version_marks(program, in_ci):
    """`make test` runs the versions that are `in_ci`, and `make test-runtimes` runs the others."""
    return [needs(program), *[pytest.mark.other_version] * (not in_ci)]


def on_versions(argument, versions, names, in_ci):
    """Runs a test with each of those `versions` as `argument`. A version has a `program`."""
    cases = [
        pytest.param(versions[n], id=n, marks=version_marks(versions[n].program, n in in_ci))
        for n in names
    ]
    return pytest.mark.parametrize(argument, cases)
