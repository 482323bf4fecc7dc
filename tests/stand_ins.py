"""Usage: stand_ins.py ACCOUNT-FILE aws|terraform|engine ARGUMENTS…. Acts on an account that is a JSON file.

Terraform's real program still checks the variables. As on AWS, a network cannot go while anything is left in it.
"""

import fcntl
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

REAL_TERRAFORM = Path(__file__).resolve().parents[1] / ".tools/terraform/bin/terraform"
ACCOUNT_ID = "111122223333"
VCPUS = {"medium": 2, "large": 2, "xlarge": 4, "2xlarge": 8}


def refuse(code):
    sys.exit(f"An error occurred ({code}) when calling the operation")


def tags(**values):
    return [{"Key": key, "Value": value} for key, value in values.items()]


class Aws:
    """A method for each call. `here` is the region's part of the account."""

    def __init__(self, account, arguments):
        self.account = account
        self.arguments = arguments
        self.region = self.option("region")
        self.here = account["regions"].get(self.region, {})

    def option(self, name):
        flag = f"--{name}"
        return self.arguments[self.arguments.index(flag) + 1] if flag in self.arguments else None

    def objects(self):
        return self.account["buckets"][self.option("bucket")]["objects"]

    def cluster(self):
        return self.here.get("cluster") or refuse("ResourceNotFoundException")

    def sts_get_caller_identity(self):
        return {"Account": ACCOUNT_ID, "Arn": self.account["caller"] or sys.exit("Unable to locate credentials.")}

    def freetier_get_account_plan_state(self):
        return {"accountPlanType": self.account["plan"] or refuse("ResourceNotFoundException")}

    def service_quotas_get_service_quota(self):
        return {"Quota": {"Value": float(self.account["quota"])}}

    def iam_get_role(self):
        name = self.option("role-name")
        if name.startswith("AWSServiceRole") and not self.account["has_linked_role"]:
            refuse("NoSuchEntity")
        return {"Role": {"Arn": f"arn:aws:iam::{ACCOUNT_ID}:role/sso/{name}"}}

    def iam_create_service_linked_role(self):
        self.account["has_linked_role"] = True

    def ecr_get_login_password(self):
        return "password"

    def s3api_list_buckets(self):
        return {"Buckets": [{"Name": name} for name in self.account["buckets"]]}

    def s3api_get_bucket_location(self):
        region = self.account["buckets"][self.option("bucket")]["region"]
        return {"LocationConstraint": None if region == "us-east-1" else region}

    def s3api_create_bucket(self):
        self.account["buckets"][self.option("bucket")] = {"region": self.region, "objects": {}}

    def s3api_put_bucket_versioning(self):
        self.account["buckets"][self.option("bucket")]["is_versioned"] = True

    def s3api_list_objects_v2(self):
        keys = [{"Key": key} for key in self.objects() if key.startswith(self.option("prefix"))]
        return {"Contents": keys} if keys else None

    def s3api_put_object(self):
        body = self.option("body")
        self.objects()[self.option("key")] = Path(body).read_text() if body else ""

    def s3api_get_object(self):
        Path(self.arguments[self.arguments.index("--key") + 2]).write_text(self.objects()[self.option("key")])

    def s3api_delete_object(self):
        self.objects().pop(self.option("key"), None)

    def ec2_describe_regions(self):
        usual = ["us-east-1", "us-west-1", "ap-southeast-2", "eu-central-1"]
        statuses = dict.fromkeys(usual, "opt-in-not-required") | {"af-south-1": "not-opted-in"}
        return {"Regions": [{"RegionName": name, "OptInStatus": status} for name, status in statuses.items()]}

    def ec2_describe_instance_types(self):
        family, size = self.option("instance-types").split(".")
        processor = {"SupportedArchitectures": ["arm64" if family.endswith("g") else "x86_64"]}
        vcpus = {"DefaultVCpus": VCPUS.get(size) or refuse("InvalidInstanceType")}
        return {"InstanceTypes": [{"VCpuInfo": vcpus, "ProcessorInfo": processor}]}

    def ec2_describe_instances(self):
        def instance(cores, **more):
            return {"InstanceType": "m6i.large", "CpuOptions": {"CoreCount": cores, "ThreadsPerCore": 2}, **more}

        ours = [instance(1, Tags=tags(**{"quorumbench.io/testbed": "quorumbench"}))] if self.here.get("cluster") else []
        others = [] if "tag:" in self.option("filters") else [instance(it) for it in self.account["others_cores"]]
        return {"Reservations": [{"Instances": ours + others}]}

    def ec2_describe_vpcs(self):
        return {"Vpcs": [{"VpcId": "vpc-ours"}] if self.here.get("network") else []}

    def ec2_describe_nat_gateways(self):
        return {"NatGateways": [{}] if self.here.get("gateway") else []}

    def ec2_describe_addresses(self):
        return {"Addresses": [{}] if self.here.get("gateway") else []}

    def ec2_describe_volumes(self):
        tag = "kubernetes.io/created-for/pvc/namespace"
        volumes = self.here.get("volumes", {})
        return {"Volumes": [{"VolumeId": name, "Tags": tags(**{tag: home})} for name, home in volumes.items()]}

    def ec2_delete_volume(self):
        if self.here.get("cluster"):
            refuse("VolumeInUse")
        del self.here["volumes"][self.option("volume-id")]

    def ec2_describe_network_interfaces(self):
        return {"NetworkInterfaces": [{"NetworkInterfaceId": name} for name in self.here["interfaces"]]}

    def ec2_delete_network_interface(self):
        self.here["interfaces"].remove(self.option("network-interface-id"))

    def ec2_describe_security_groups(self):
        names = ["default", f"quorumbench-{self.region}-peers", *self.here["groups"]]
        return {"SecurityGroups": [{"GroupName": name, "GroupId": name} for name in names]}

    def ec2_delete_security_group(self):
        if self.here["interfaces"] or self.here["balancers"]:
            refuse("DependencyViolation")
        self.here["groups"].remove(self.option("group-id"))

    def elb_describe_load_balancers(self):
        ours = [{"LoadBalancerName": name, "VPCId": "vpc-ours"} for name in self.here["balancers"]]
        return {"LoadBalancerDescriptions": [*ours, {"LoadBalancerName": "shop", "VPCId": "vpc-theirs"}]}

    def elb_delete_load_balancer(self):
        self.here["balancers"].remove(self.option("load-balancer-name"))

    def elbv2_describe_load_balancers(self):
        return {"LoadBalancers": [{"LoadBalancerArn": "arn:shop", "VpcId": "vpc-theirs"}]}

    def eks_list_clusters(self):
        return {"clusters": ["shop"] + ([f"quorumbench-{self.region}"] if self.here.get("cluster") else [])}

    def eks_describe_cluster(self):
        return {"cluster": {"resourcesVpcConfig": {"publicAccessCidrs": self.cluster()["admitted"]}}}

    def eks_update_cluster_config(self):
        self.cluster()["admitted"] = json.loads(self.option("resources-vpc-config"))["publicAccessCidrs"]
        return {"update": {"id": "1"}}

    def eks_describe_update(self):
        return {"update": {"status": "Successful"}}

    def eks_list_access_entries(self):
        return {"accessEntries": self.cluster()["admins"]}

    def eks_create_access_entry(self):
        self.cluster()["admins"].append(self.option("principal-arn"))

    def eks_associate_access_policy(self):
        assert self.option("principal-arn") in self.cluster()["admins"]

    def eks_update_kubeconfig(self):
        """The context leads to a test cluster, or to a closed port where the caller's address is not admitted."""
        node = self.account["test_clusters"].get(self.region)
        if node:
            server = node if self.account["address"] in self.cluster()["admitted"] else "closed"
            alias = self.option("alias")
            for change in (
                ["set-cluster", "closed", "--server=https://127.0.0.1:1"],
                ["set-context", alias, f"--cluster={server}", f"--user={node}"],
                ["use-context", alias],
            ):
                subprocess.run(["kubectl", "config", *change], check=True, capture_output=True)


def aws(account, arguments):
    call = "_".join(arguments[:2]).replace("-", "_")
    answer = getattr(Aws(account, arguments), call)()
    if answer is not None:
        print(json.dumps(answer))


def terraform(account, arguments):
    folder = Path(arguments[0].removeprefix("-chdir="))
    command = arguments[1]
    backend = folder / ".terraform-backend"
    if command == "init":
        settings = dict(re.findall(r"-backend-config=(\w+)=(\S+)", " ".join(arguments)))
        if settings:
            backend.write_text(json.dumps(settings))
        if "-migrate-state" in arguments:
            local = folder / "terraform.tfstate"
            account["buckets"][settings["bucket"]]["objects"][settings["key"]] = local.read_text()
            local.write_text("")
        return
    settings = json.loads(backend.read_text())
    objects = account["buckets"][settings["bucket"]]["objects"]
    if command == "state":
        print(objects.get(settings["key"], ""))
    elif command == "output":
        print(json.dumps(account["platform"]))
    elif command == "apply":
        try:
            apply(account, Path(next(it for it in arguments if "-var-file" in it).split("=")[1]).read_text())
        finally:
            objects[settings["key"]] = state(account)
    elif objects.get(settings["key"]):
        destroy(account, is_targeted="-target=module.cluster" in arguments)
        objects[settings["key"]] = state(account)


def state(account):
    instances = [{"attributes": {"region": name}} for name, here in account["regions"].items() if here["network"]]
    return json.dumps({"resources": [{"mode": "managed", "instances": instances}]})


def apply(account, settings):
    def variable(name):
        return json.loads(re.search(rf"(?m)^{name} *= (.*)", settings)[1])

    assert account["has_linked_role"], "node groups that start at once race for their role"
    for place, region in enumerate(variable("regions")):
        empty = {"volumes": {}, "interfaces": [], "groups": [], "balancers": [], "cluster": None}
        here = account["regions"].setdefault(region, empty)
        here |= {"network": True, "gateway": place == 0}
        admins = (here["cluster"] or {}).get("admins", [account["caller"]])
        here["cluster"] = {"admitted": variable("api_allowed_cidrs"), "admins": admins}
        if account["trouble"] == "apply fails":
            sys.exit("Error: InsufficientInstanceCapacity")


def destroy(account, is_targeted):
    for here in account["regions"].values():
        if here["cluster"]:
            here["cluster"] = None
            here["interfaces"].append("eni-leaked")
            here["groups"].append("eks-cluster-sg")
        if account["trouble"] == "destroy is interrupted":
            account["trouble"] = None
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            os.killpg(0, signal.SIGINT)
            sys.exit("Error: execution halted")
        if not is_targeted:
            if here["interfaces"] or here["groups"] or here["balancers"]:
                sys.exit("Error: DependencyViolation")
            here |= {"network": False, "gateway": False}


def engine(account, arguments):
    if account["trouble"] == "builder is stopped" or account["trouble"] == f"{arguments[0]} fails":
        sys.exit("Cannot connect to the Docker daemon.")
    if arguments[0] == "login":
        assert "password" in sys.stdin.read()


def main(file, program, *arguments):
    if program == "terraform" and not Path(arguments[0].removeprefix("-chdir="), "main.tf").exists():
        os.execv(REAL_TERRAFORM, ["terraform", *arguments])
    with open(file, "r+") as stored:
        fcntl.flock(stored, fcntl.LOCK_EX)
        account = json.load(stored)
        account["calls"].append(" ".join([program, *arguments]))
        try:
            {"aws": aws, "terraform": terraform, "engine": engine}[program](account, arguments)
        finally:
            stored.seek(0)
            stored.truncate()
            json.dump(account, stored)


if __name__ == "__main__":
    main(*sys.argv[1:])
