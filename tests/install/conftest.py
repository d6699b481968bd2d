"""What `make install` makes. These tests need no root."""

import pytest

from support.installing import make


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that tests only read."""
    path = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={path}")
    return path
