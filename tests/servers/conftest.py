"""Tests against real servers, which CI does not have. Without one, its file is not collected."""

import os

collect_ignore = [] if os.environ.get("PYROSCOPE") else ["test_pyroscope.py"]
