"""Tests with real servers and a real systemd. Only `make test-fleet` collects them."""

import os

from live.conftest import cgroup, folder, out, target, twins, workload  # noqa: F401

collect_ignore_glob = [] if os.environ.get("FLEET") else ["test_*.py"]
