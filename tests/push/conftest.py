"""These tests push made-up windows to a receiver of their own, and need no root."""

import contextlib

import pytest

from support.pushing import FLAGS, Pusher
from support.receiver import Receiver


@pytest.fixture(params=FLAGS)
def protocol(request):
    return request.param


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def closed(stack):
    """A server that is down, until its open()."""
    return stack.enter_context(Receiver())


@pytest.fixture
def server(stack):
    return stack.enter_context(Receiver()).open()


@pytest.fixture
def push(stack, tmp_path):
    """Starts a driver. All of one test's share a spool.

    Unless it `batches`, each service is a request, so that one window can fill a queue.
    """

    def start(receiver, *arguments, protocol="pyroscope", batches=False, **options):
        arguments += () if batches else ("--batch", 1)
        url = getattr(receiver, "url", receiver)
        return stack.enter_context(Pusher(tmp_path, protocol, url, *arguments, **options))

    return start
