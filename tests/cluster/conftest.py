import os

import pytest

from cluster import NAMESPACE, assert_clean, call, kubectl, make


@pytest.fixture(scope="session", autouse=True)
def platform():
    assert call("ip", "route", "show", "default") == "" and "STATE" in os.environ, "use `make test-cluster`"
    assert "Using the cluster's own workflows.argoproj.io" in make("install")
    # Every pod of the platform and of a committee has to do without privileges.
    call("kubectl", "label", "--overwrite", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=baseline")


@pytest.fixture(autouse=True)
def leaves_nothing_behind():
    yield
    try:
        assert_clean()
    finally:
        kubectl("delete", "experiments,workflows.argoproj.io", "--all")
