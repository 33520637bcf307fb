"""A plugin by which each test and each fixture draws its own secrets, the same at every run.

Salts and device keys decide a record's rotation, and so whether a hard probe opens it. Hooks in
conftest.py would not do, since pytest leaves them out for fixtures of the whole session.
"""

import os
import random
import secrets

import pytest

SOURCE = random.Random()


def pytest_configure():
    secrets.token_bytes = SOURCE.randbytes
    # Forked processes must not all draw the same.
    os.register_at_fork(after_in_child=SOURCE.seed)


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(request):
    SOURCE.seed(f"{request.node.nodeid} {request.fixturename}")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    SOURCE.seed(item.nodeid)
