#!/usr/bin/env bash
# Usage: test.sh TOOLS. Checks this folder with the packages of tools/terraform.txt, which are
# installed in TOOLS. AWS is mocked, so no account is needed.
set -euo pipefail
tools=$(cd "$1" && pwd)
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Where the system allows it, nothing here has a route out, whatever credentials lie about.
confine=()
if unshare --net true 2>/dev/null; then
  confine=(unshare --net)
elif unshare --map-root-user --net true 2>/dev/null; then
  confine=(unshare --map-root-user --net)
else
  echo "This system refuses a network namespace, so the tests run without one. AWS is still mocked." >&2
fi

# Without the caller's TF_* and AWS_* variables, and without their files in HOME.
offline() {
  ${confine[@]+"${confine[@]}"} env -i PATH="$tools/bin:$PATH" HOME="$work" \
    AWS_EC2_METADATA_DISABLED=true CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 "$@"
}

# In a copy: the checkout may hold a real state, and a lock file with the hashes of this build of the
# provider would break a real `terraform init`.
mkdir "$work/terraform"
cp -R ./*.tf .tflint.hcl modules testbeds tests "$work/terraform"
cd "$work/terraform"
printf 'provider_installation {\n  filesystem_mirror { path = "%s" }\n}\n' "$tools/plugins" >"$work/.terraformrc"

offline terraform fmt -check -diff -recursive
offline tests/variables.sh
offline terraform init -input=false -backend=false >/dev/null
offline terraform validate
offline tflint --recursive --config "$PWD/.tflint.hcl"
offline terraform test
