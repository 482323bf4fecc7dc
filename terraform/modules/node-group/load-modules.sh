#!/bin/bash
# Runs at a node's first boot, before the kubelet. Loads the kernel modules that Chaos Mesh and the shaper use.
set -euo pipefail
modules=(
  sch_netem sch_prio sch_sfq sch_tbf
  ip_set ip_set_hash_net ip_set_hash_netport ip_set_list_set
  ip_tables iptable_filter xt_set xt_CLASSIFY
  ifb nf_tables nft_fwd_netdev
)

printf '%s\n' "${modules[@]}" >/etc/modules-load.d/quorumbench.conf
if ! modprobe --all "${modules[@]}"; then
  # Amazon Linux keeps some modules in a second package, which is named after the kernel's own.
  release=$(uname -r)
  kernel=$(rpm --query --queryformat '%{NAME}' --file "/boot/vmlinuz-$release")
  timeout 120 dnf install --assumeyes "$kernel-modules-extra-$release"
  modprobe --all "${modules[@]}"
fi
