"""The charts, the doctor and the conformance check."""

import json
import os
from pathlib import Path

import pytest

from cluster import NAMESPACE, call, chaos_pods, get, kubectl, make, until


def test_argo_lints_the_workflows():
    assert "no linting errors" in call("argo", "lint", "--offline", "workflows")


def test_every_shipped_manifest_passes_the_crd():
    assert kubectl("apply", "--dry-run=server", "-R", "-f", "experiments").count("created") > 3


@pytest.fixture
def in_our_namespace(tmp_path):
    """A kubeconfig, since `--namespace` refuses a file that has objects for two."""
    config = tmp_path / "config"
    config.write_text(call("kubectl", "config", "view", "--flatten"))
    call("kubectl", "--kubeconfig", config, "config", "set-context", "--current", "--namespace", NAMESPACE)
    return config


@pytest.mark.parametrize("values", sorted(Path("charts").glob("*/ci/*.yaml")), ids=str)
def test_the_api_server_accepts_a_chart_with_its_options(values, in_our_namespace):
    objects = call("helm", "template", "options", values.parents[1], "--values", values, "--namespace", NAMESPACE)
    # This cluster has no Prometheus Operator.
    known = "\n---\n".join(it for it in objects.split("\n---\n") if "apiVersion: monitoring.coreos.com" not in it)
    ours = ["kubectl", "--kubeconfig", in_our_namespace]
    assert "dry run" in call(*ours, "apply", "--dry-run=server", "-f", "-", stdin=known)
    assert "misspelt" in call(
        "helm", "template", values.parents[1], "--values", values, "--set", "misspelt=1", status=1
    )


def test_the_accounts_cannot_read_secrets_or_leave_their_namespace():
    for account in ("runner", "controller", "prometheus"):
        user = f"--as=system:serviceaccount:{NAMESPACE}:quorumbench-{account}"
        for question in (
            [NAMESPACE, "list", "secrets"],
            ["default", "create", "pods"],
            ["default", "create", "podchaos"],
        ):
            assert call("kubectl", "auth", "can-i", user, "-n", *question, status=1).startswith("no")


@pytest.mark.spoke
def test_doctor_finds_a_sound_cluster_sound_and_says_what_an_empty_namespace_lacks():
    findings = call("quorumbench", "doctor")
    assert "ok       a committee commits through a partition and a crash" in findings and "MISSING" not in findings
    assert "ok       Chaos Mesh can delay packets" in findings or all(
        it in findings for it in ("sch_netem", "xt_CLASSIFY")
    )
    findings = call("quorumbench", "doctor", "--namespace", "default", status=1)
    assert "MISSING  the workflow template is installed" in findings and "run `make install`" in findings


@pytest.mark.spoke
def test_conform_passes_our_image():
    findings = call("quorumbench", "conform", "--image", "localhost/quorumbench-validator:test").splitlines()
    assert len(findings) == 23 and all(line.startswith("ok") for line in findings), findings


def test_uninstall_keeps_the_results_and_the_clusters_own_parts():
    claim = get("pvc", "quorumbench-results")["metadata"]["uid"]
    stored = json.loads(call("quorumbench", "results", "list", "--json"))
    if not os.environ["ARGO_CHART"]:
        assert "use ARGO=off" in make("install", "ARGO=on", status=2)
    assert f"serves namespace {NAMESPACE} alone" in make("install", "NAMESPACE=second", status=2)
    make("uninstall")
    assert get("deployments,workflowtemplates")["items"] == []
    until("Chaos Mesh and the shaper have gone", lambda: not chaos_pods())
    call("kubectl", "get", "crd", "workflows.argoproj.io", "networkchaos.chaos-mesh.org")
    make("install")
    assert get("pvc", "quorumbench-results")["metadata"]["uid"] == claim
    assert json.loads(call("quorumbench", "results", "list", "--json")) == stored
