"""Whatever fails and whenever a signal comes: a right result, a loss that is told, or an error."""

import os
import signal
from collections import Counter

import pytest

from support.faults import Fault, describe, sample, sweep
from support.harness import STACKTAP
from support.scenes import SCENES

# How many sites one scene is tried at, and how many in a full sweep, where None is all.
ACTIONS = {
    "fail": (8, None),
    "starve": (2, 12),
    "descriptors": (2, 12),
    signal.SIGINT: (1, 5),
    signal.SIGTERM: (1, 5),
    signal.SIGHUP: (1, 5),
    signal.SIGKILL: (1, 5),
}


@pytest.fixture
def injector(workload):
    return workload("inject", "-shared", "-fPIC")


def survey(scene, injector):
    """The outcome when nothing goes wrong, and the sites that it comes by."""
    fault = Fault(injector)
    clean = scene.run(fault)
    assert not clean.status and not clean.errors and clean.facts, clean.stderr
    return clean, fault.read_log().sites


@pytest.mark.parametrize("name", SCENES)
def test_fault_at_any_site(stage, injector, name):
    scene = stage(name)
    clean, sites = survey(scene, injector)
    own_sites = sites if name == "cpu" else sites - survey(stage("cpu"), injector)[1]
    verdicts = Counter()
    for action, (count, in_full) in ACTIONS.items():
        places = sample(own_sites if action == "fail" else sites, count, (name, action), in_full)
        verdicts += sweep(scene.run, injector, action, places, clean)
    assert verdicts["not reached"] < verdicts.total()


def test_looking_up_groups_without_memory_ends(cgroup, injector):
    command = STACKTAP, "record", "-o", "/dev/null", "--user", "nobody", "--", "true"
    fault = Fault(injector)
    cgroup.run(*command, env=os.environ | fault.environment)
    sites = [site for site in fault.read_log().sites if "find_groups" in describe(site)]
    statuses = set()
    for site in sites:
        starved = os.environ | Fault(injector, "starve", site).environment
        statuses.add(cgroup.run(*command, env=starved).returncode)
    assert 125 in statuses
