import os

import pytest

from cluster import assert_clean, call, kubectl, make


@pytest.fixture(scope="session", autouse=True)
def confined():
    assert call("ip", "route", "show", "default") == "" and "STATE" in os.environ, "use `make test-cluster`"


@pytest.fixture(scope="session")
def installed():
    return make("install")


@pytest.fixture(autouse=True)
def platform(request):
    """Every test but a cloud's has the platform as `make install` leaves it, and leaves nothing behind."""
    if request.node.get_closest_marker("cloud"):
        yield
        return
    request.getfixturevalue("installed")
    yield
    try:
        assert_clean()
    finally:
        kubectl("delete", "experiments,workflows.argoproj.io", "--all")
