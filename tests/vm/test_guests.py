"""Live tests on other kernels and architectures. Each test here has one of them run in a guest."""

import os

import pytest

from support.harness import PATIENCE
from support.qemu import AMD64, Guest, Machine
from vm.plan import BUDGET, FULL, GIVEN, LAST_OF_A_BOOT, ONLY_WITH, ONLY_WITHOUT, QUICK, RUNTIMES

pytestmark = pytest.mark.slow

EXTRA = {Machine.booting(path): GIVEN for path in os.environ.get("EXTRA_KERNELS", "").split()}
PLAN = (FULL if os.environ.get("ALL_GUESTS") else QUICK | RUNTIMES) | EXTRA
DRILLED = Machine(AMD64, "6.1")


def on(machine, *values, name):
    """With --dist loadgroup, one process has all of a guest's tests, and so boots it once."""
    marks = [pytest.mark.xdist_group(str(machine))]
    marks += [pytest.mark.other_version] * machine.has_runtimes

    # It has every BPF program verified, which takes an emulator some minutes.
    marks += [pytest.mark.timeout(PATIENCE)] * (values[0] in BUDGET)
    return pytest.param(machine, *values, id=name, marks=marks)


def cases():
    for machine, tests in PLAN.items():
        for test in tests:
            file, _, case = test.removeprefix("live/").partition(".py::test_")
            yield on(machine, test, name=f"{machine}-{file.removeprefix('test_')}-{case}")


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guests")
    made = {
        machine: Guest(machine, folder / str(machine), sorted({t.split("::")[0] for t in tests}))
        for machine, tests in PLAN.items()
    }
    yield made
    for guest in made.values():
        guest.stop()


@pytest.fixture
def guest(guests, machine):
    if not machine.is_prepared:
        pytest.skip("make guests has not been run")
    return guests[machine]


@pytest.mark.parametrize(("machine", "test"), cases())
def test_in_guest(guest, test):
    if test in ONLY_WITH and not guest.has_helper(ONLY_WITH[test]):
        pytest.skip(f"the kernel has no bpf_{ONLY_WITH[test]}()")
    if test in ONLY_WITHOUT and guest.has_helper(ONLY_WITHOUT[test]):
        pytest.skip(f"the kernel has bpf_{ONLY_WITHOUT[test]}()")
    try:
        guest.check(test)
    finally:
        if test in LAST_OF_A_BOOT:
            guest.stop()


@pytest.mark.parametrize(
    ("machine", "test", "words"),
    [
        on(DRILLED, "test_that_fails", "assert .* == 'a mistake'", name="test"),
        on(DRILLED, "test_that_upsets_the_kernel", "(?s)complains.*only a drill", name="kernel"),
        on(DRILLED, "test_that_is_not_there", "has no test", name="name"),
    ],
)
def test_trouble_in_a_guest_is_a_failure_here(guest, test, words):
    with pytest.raises(AssertionError, match=words):
        guest.check(f"live/guest_machine.py::{test}")
