"""The OCI image, run as the DaemonSet says, on a node that is a pid namespace of our own."""

import pytest

from support.installing import make
from support.kubelet import check_daemonset

pytestmark = pytest.mark.slow


def test_the_daemonset_profiles_other_pods(cgroup, folder, workload):
    archive = folder / "image.tar"
    make("image", f"IMAGE={archive}")
    assert archive.stat().st_size < 20 * 2**20
    check_daemonset(cgroup, folder, workload, archive, hides_the_host=True)
