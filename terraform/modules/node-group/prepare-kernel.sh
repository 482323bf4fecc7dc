#!/bin/bash
# Runs at a node's first boot, before the kubelet.
set -euo pipefail

# Linux's own limits hold one connection between Sydney and Frankfurt near 16 MB/s. Pods start with the node's.
cat >/etc/sysctl.d/90-quorumbench.conf <<END
net.core.rmem_max = 134217728
net.core.wmem_max = 134217728
net.ipv4.tcp_rmem = 4096 131072 134217728
net.ipv4.tcp_wmem = 4096 16384 134217728
END
sysctl --load /etc/sysctl.d/90-quorumbench.conf

# For Chaos Mesh and the shaper.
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
