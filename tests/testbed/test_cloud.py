"""`make cloud-up` and `make cloud-down` on a stand-in for AWS. No cluster answers here; the cluster tests have some."""

import json
import subprocess

import pytest

from account import ADDRESS, BUCKET, Account, check_out
from stand_ins import ACCOUNT_ID

CHOICE = ["TESTBED=eddsa-vs-bls", f"ALLOW={ADDRESS}", "EMAIL=ops@example.org"]
STATE = "testbeds/quorumbench/terraform.tfstate"
APPROVE = "TERRAFORM_ARGS=-auto-approve"
HUB = "us-east-1"


@pytest.fixture
def account(tmp_path):
    account = Account(tmp_path)
    for name in ("kubectl", "jq"):
        account.add_program(name, "echo no route to host >&2; exit 1")
    return account


@pytest.fixture
def checkout(tmp_path):
    return check_out(tmp_path / "checkout")


@pytest.fixture
def make(account, checkout, tmp_path):
    def make(*arguments, status=2, folder=checkout, answer=""):
        command = ["unshare", "--map-root-user", "--net", "make", "-C", folder, *arguments]
        offline = {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true", "CHECKPOINT_DISABLE": "1"}
        environment = account.environment | offline
        done = subprocess.run(
            command, env=environment, input=answer, capture_output=True, text=True, check=False, start_new_session=True
        )
        assert done.returncode == status, done.stderr
        return done.stderr

    return make


@pytest.fixture
def half_made(account, make):
    """Terraform has done its part, and the images could not be pushed."""
    account.set(trouble="push fails")
    said = make("cloud-up", "TESTBED=jumbo", *CHOICE[1:])
    account.set(trouble=None)
    return said


def assert_gone(account):
    assert account.resources() == [] and list(account.objects()) == [STATE]


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"caller": None}, "sign in"),
        ({"plan": "FREE"}, "Free plan"),
        ({"quota": 5}, "--desired-value 42 --region us-west-1"),
        ({"quota": 42, "others_cores": [4]}, "max_validators_per_region = 16"),
        ({"trouble": "builder is stopped"}, "is Docker or Podman running?"),
    ],
)
def test_an_account_or_a_machine_that_is_not_ready_gets_nothing_created(account, make, change, advice):
    account.set(**change)
    assert advice in make("cloud-up", *CHOICE)
    after = account.read()
    assert (after["regions"], after["buckets"], after["has_linked_role"]) == ({}, {}, False)


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ('regions = ["af-south-1"]', "aws account enable-region --region-name af-south-1"),
        ('regions = ["us-east-9"]', "AWS has no region us-east-9"),
        ('regions = ["Virginia"]', "regions: use codes such as"),
        ('regions = ["us-east-1"]\nvalidator_instance_type = "c6i.9xlarge"', "has no instance type c6i.9xlarge"),
    ],
)
def test_settings_that_the_account_cannot_follow_get_nothing_created(account, make, checkout, setting, advice):
    (checkout / "terraform/testbed.auto.tfvars").write_text(setting)
    assert advice in make("cloud-up", *CHOICE[1:])
    assert account.read()["buckets"] == {}


def test_a_bad_choice_is_refused_by_name_and_not_kept(make, checkout):
    for choice, advice in [
        (["TESTBED=../x", *CHOICE[1:]], "TESTBED: use one of: eddsa-vs-bls, fixed-performance, jumbo"),
        ([CHOICE[0], CHOICE[2]], "ALLOW: give"),
        ([CHOICE[0], "ALLOW=home", CHOICE[2]], "ALLOW: give"),
        (CHOICE[:2], "EMAIL: say where"),
    ]:
        assert advice in make("cloud-up", *choice)
    assert not (checkout / "terraform/testbed.auto.tfvars").exists()


def test_graviton_validators_get_images_for_both_architectures(account, make, checkout):
    (checkout / "terraform/testbed.auto.tfvars").write_text(f'regions = ["{HUB}"]')
    account.set(plan=None, trouble="apply fails")
    make("cloud-up", *CHOICE[1:], "TERRAFORM_ARGS=-var validator_instance_type=c7g.xlarge")
    builds = [call for call in account.read()["calls"] if call.startswith("engine build")]
    assert len(builds) == 3 and all("--platform linux/amd64,linux/arm64" in call for call in builds)


def test_after_a_failed_apply_both_commands_say_what_is_billed_and_cloud_down_reaches_zero(account, make):
    account.set(trouble="apply fails")
    assert f"{HUB}: 1 cluster, 1 instance, 1 NAT gateway, 1 fixed address\n" in make("cloud-up", *CHOICE)
    assert "nothing was destroyed" in make("cloud-down", answer="no\n") and account.resources()
    said = make("cloud-down", answer="yes\n", status=0)
    assert "Prometheus's history" in said and "nothing to download" in said and "Nothing of testbed" in said
    assert_gone(account)


def test_after_a_failed_install_cloud_down_needs_no_force_and_clears_what_kubernetes_left(account, make, half_made):
    assert "Billed until" in half_made and account.read()["buckets"][BUCKET]["is_versioned"]
    with account.region(HUB) as hub:
        hub |= {"volumes": {"vol-empty": "quorumbench"}, "balancers": ["stray"], "interfaces": ["eni-old"]}
    make("cloud-down", APPROVE, status=0)
    assert_gone(account)


def test_results_that_cannot_be_downloaded_stop_it_unless_it_is_forced(account, make, half_made):
    with account.region(HUB) as hub:
        hub["volumes"] = {"vol-results": "quorumbench", "vol-database": "shop"}
    stored = account.read()
    del stored["buckets"][BUCKET]["objects"]["testbeds/quorumbench/nothing-to-save"]
    account.write(**stored)
    said = make("cloud-down", APPROVE)
    assert "make cloud-down ALLOW=" in said and f"{HUB}: 1 cluster" in said and (HUB, "cluster") in account.resources()
    assert "FORCE: use 1" in make("cloud-down", APPROVE, "FORCE=0")

    assert f"{HUB}: 1 volume (vol-database)" in make("cloud-down", APPROVE, "FORCE=1")
    assert account.resources() == [(HUB, "volumes")]


def test_a_second_admin_needs_nothing_from_the_first_ones_checkout(account, make, half_made, tmp_path):
    account.set(caller=f"arn:aws:sts::{ACCOUNT_ID}:assumed-role/Admin/second", trouble="push fails")
    second = check_out(tmp_path / "second")
    assert "holds another choice" in make("cloud-up", *CHOICE, folder=second)
    make("cloud-up", "ALLOW=198.51.100.9", folder=second)
    cluster = account.read()["regions"][HUB]["cluster"]
    assert cluster["admitted"] == ["198.51.100.9/32"]
    assert cluster["admins"][1] == f"arn:aws:iam::{ACCOUNT_ID}:role/sso/Admin"

    make("cloud-down", APPROVE, folder=check_out(tmp_path / "third"), status=0)
    assert_gone(account)


def test_a_local_state_moves_into_the_bucket_and_overwrites_none(account, make, half_made, checkout):
    local = checkout / "terraform/terraform.tfstate"
    local.write_text(account.objects()[STATE])
    assert "hold a state of testbed quorumbench" in make("cloud-down", APPROVE)
    account.set(buckets={})
    assert "Moved Terraform's state" in make("cloud-down", APPROVE, status=0)
    assert local.read_text() == ""
    assert_gone(account)


def test_a_testbed_whose_state_is_elsewhere_is_neither_doubled_nor_called_gone(account, make, half_made):
    account.set(buckets={})
    assert "and no state of it" in make("cloud-up")
    said = make("cloud-down", APPROVE)
    assert "run this in the checkout that made it" in said and f"{HUB}: 1 cluster" in said
    assert json.dumps(account.read()["calls"]).count("-chdir=terraform apply") == 1
