#!/usr/bin/env bash
# Checks what the variables accept, and what is said when they refuse, which `terraform test` cannot
# see. Planning variables.tf alone needs no provider, so each case is quick.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$root/variables.tf" .
printf '%s\n' 'regions = ["us-east-1"]' 'api_allowed_cidrs = ["203.0.113.5/32"]' >terraform.tfvars
passed=0 failed=0

# plan LINES: plans with these assignments, and prints the answer on one line.
plan() {
  echo "$1" >case.tfvars
  terraform plan -input=false -no-color -var-file case.tfvars 2>&1 | tr -s ' \n' ' '
}

fail() {
  printf 'FAILED: %s\n  %s\n' "$1" "$2" >&2
  failed=$((failed + 1))
}

# A misspelt variable is only a warning.
accepts() {
  local said
  if said=$(plan "$1") && [[ $said != *Warning* ]]; then passed=$((passed + 1)); else fail "accepts $1" "$said"; fi
}

# refuses VARIABLE FIX VALUE…: each value gets a message that names the variable and the fix.
refuses() {
  local value said
  for value in "${@:3}"; do
    if ! said=$(plan "$1 = $value") && [[ $said == *"$1: "*"$2"* ]]; then
      passed=$((passed + 1))
    else
      fail "refuses $1 = $value" "$said"
    fi
  done
}

# many FORMAT COUNT: that many items, with commas.
many() { seq -s , -f "$1" "$2"; }

for testbed in "$root"/testbeds/*.tfvars; do accepts "$(<"$testbed")"; done
accepts 'name = "a2345678-012345678901234"'
accepts 'validator_usd_per_hour = 0.34'
refuses validator_usd_per_hour 'above 0' 0 -1
accepts 'regions = ["mx-central-1", "ap-southeast-7"]'
accepts 'api_allowed_cidrs = ["172.32.0.0/16", "100.128.0.1/32", "101.0.0.0/24"]'
accepts $'api_allowed_cidrs = ["0.0.0.0/0"]\nallow_wide_api_access = true'
accepts 'tags = { "Cost centre" = "a=b/c", Names = "me@example.org" }'
accepts 'max_validators_per_region = 450'
accepts 'mtu = 8500'
for type in m7i-flex.large g4dn.12xlarge c7i.metal-24xl i3en.xlarge c7g.xlarge; do accepts "validator_instance_type = \"$type\""; done

refuses name 'lowercase letters' '""' '"Bench"' '"a--b"' '"bench-"' '"a2345678-0123456789012345"'
refuses regions 'list 1 to 32' '[]' "[$(many '"eu-%g"' 33)]"
refuses regions 'each region once' '["us-east-1", "us-west-1", "us-east-1"]'
refuses regions 'use codes such as' '["Virginia"]' '["us-east-1a"]' '["cn-north-1"]' '["us-gov-west-1"]' '[null]'
refuses api_allowed_cidrs 'list 1 to 39' '[]' "[$(many '"203.0.113.%g/32"' 40)]"
refuses api_allowed_cidrs 'as an IPv4 range' '["203.0.113.5"]' '["203.0.113.5/24"]' '["2001:db8::/32"]' '[null]'
refuses api_allowed_cidrs 'the internet sees' '["192.168.1.7/32"]' '["10.1.0.0/16"]' '["172.31.0.1/32"]' '["100.64.0.1/32"]'
refuses api_allowed_cidrs 'allow_wide_api_access = true' \
  '["0.0.0.0/0"]' '["0.0.0.0/1", "128.0.0.0/1"]' '["203.0.113.5/32", "198.18.0.0/15"]'
refuses kubernetes_version 'use "1.33"' '"1.32"' '"1.36"' '"1.35.0"'
refuses validator_instance_type 'size medium or larger' '"a1.large"' '"t3.micro"' '"xlarge"'
refuses hub_instance_type 'size large or larger' '"t3.medium"' '"m7g.medium"'
refuses system_instance_type 'size medium or larger' '"t3.small"' '"t4g.small"'
refuses max_validators_per_region 'from 1 to 450' 0 451 2.5
refuses validator_disk_gib 'from 20 to 16384' 19 16385 20.5
refuses validator_disk_mib_per_second 'from 125 to 750' 124 751
refuses budget_usd_per_month 'above 0' 0
refuses budget_emails 'up to 10 addresses' '["me"]' "[$(many '"me%g@example.org"' 11)]"
refuses mtu 'from 1280 to 8500' 1279 9001 1500.5
refuses tags 'at most 20' "{ $(many 'key%g = "x"' 21) }"
refuses tags 'letters, digits' '{ team = "a,b" }' '{ "a=b" = "c" }' '{ team = "" }' '{ team = null }'
refuses tags 'Choose another key' '{ Name = "x" }' '{ "AWS:x" = "x" }' '{ "quorumbench.io/testbed" = "x" }'

echo "variables: $passed passed, $failed failed"
((failed == 0))
