"""A stand-in for an AWS account, and a checkout whose `make` acts on it."""

import json
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from stand_ins import ACCOUNT_ID

ROOT = Path(__file__).resolve().parents[1]
BUCKET = f"quorumbench-{ACCOUNT_ID}"
ADDRESS = "203.0.113.5/32"


class Account:
    def __init__(self, folder):
        self.file = folder / "account.json"
        self.write(
            caller=f"arn:aws:iam::{ACCOUNT_ID}:user/first",
            address=ADDRESS,
            plan="PAID",
            quota=5000,
            others_cores=[],
            has_linked_role=False,
            buckets={},
            regions={},
            trouble=None,
            test_clusters={},
            platform=json.loads((ROOT / "terraform/tests/platform.json").read_text()),
            calls=[],
        )
        self.programs = folder / "bin"
        self.programs.mkdir()
        for name in ("aws", "terraform", "engine"):
            self.add_program(name, f'exec {sys.executable} -S {ROOT}/tests/stand_ins.py {self.file} {name} "$@"')
        self.environment = {"PATH": f"{self.programs}:{os.environ['PATH']}", "ENGINE": str(self.programs / "engine")}

    def add_program(self, name, script):
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def read(self):
        return json.loads(self.file.read_text())

    def write(self, **account):
        self.file.write_text(json.dumps(account))

    def set(self, **changes):
        self.write(**self.read() | changes)

    @contextmanager
    def region(self, name):
        """For changes to that region."""
        account = self.read()
        yield account["regions"][name]
        self.write(**account)

    def objects(self):
        return self.read()["buckets"][BUCKET]["objects"]

    def resources(self):
        """All that the testbed still has."""
        return [(name, kind) for name, here in self.read()["regions"].items() for kind in here if here[kind]]


def check_out(folder):
    """Has a `terraform` folder of its own, without a developer's state or settings."""
    folder.mkdir()
    for name in ("Makefile", "Cargo.toml", "charts", "images"):
        (folder / name).symlink_to(ROOT / name)
    (folder / "terraform").mkdir()
    shutil.copytree(ROOT / "terraform/testbeds", folder / "terraform/testbeds")
    for file in (ROOT / "terraform").glob("*.tf"):
        shutil.copy(file, folder / "terraform")
    return folder
