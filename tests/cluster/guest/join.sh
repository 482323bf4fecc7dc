#!/usr/bin/env bash
# Usage: join.sh KERNEL-FOLDER, inside the hub. Boots a virtual machine on that kernel, as the node `netem`.
# Its only cable leads to the hub, and it ends with the hub.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
kernel=$1
# shellcheck source=tests/cluster/node/programs.sh
source "$here/../node/programs.sh"
readonly PODS=10.244.2 LINK=10.244.3
tree=$STATE/guest

for program in busybox containerd containerd-shim-runc-v2 ctr runc kubelet; do place "$tree" "/bin/$program" "$program"; done
place "$tree" /sbin/modprobe modprobe
for plugin in "$TOOLS"/lib/cni/{bridge,host-local,loopback}; do place "$tree" "$plugin" "$plugin"; done
install "$here/init.sh" "$tree/init"
# The socket buffers of the AWS testbed's nodes.
grep '^net\.' "$here/../../../terraform/modules/node-group/prepare-kernel.sh" >"$tree/buffers.conf"
cp -r "$kernel/lib/modules" "$tree/lib"
install -D -t "$tree$STATE" "$STATE"/{admin.conf,ca.crt,tls.crt,tls.key} \
  "$NODES"/images/{pause,chaos-daemon,quorumbench-validator}.tar
(
  cd "$tree$STATE"
  # shellcheck source=tests/cluster/node/runtime.sh
  ADDRESS=$PODS.1 source "$here/../node/runtime.sh"
  echo "makeIPTablesUtilChains: false" >>kubelet.yaml
)
# conda's runc finds its libraries beside itself, and it is not in the same place here.
cp "$tree$(realpath "$TOOLS")"/lib/*.so* "$tree/lib"
(cd "$tree" && find . | cpio --quiet --create --format newc) >"$STATE/guest.cpio"
rm -r "$tree"

ip tuntap add guest mode tap
ip address add "$LINK.1/24" dev guest
ip link set guest up
ip route add "$PODS.0/24" via "$LINK.2"

# Emulated, so that it also runs where the host is a virtual machine. Fixed addresses let qemu reuse the code
# that it has translated, which makes a program start three times as fast.
nice -n -10 qemu-system-x86_64 -accel tcg -cpu Nehalem,+adx,+bmi1,+bmi2 -smp 2 -m 4G -nodefaults -display none -no-reboot -daemonize \
  -serial "file:$STATE/log/guest.log" -nic tap,ifname=guest,script=no,downscript=no,model=virtio-net-pci \
  -kernel "$kernel"/boot/vmlinuz-* -initrd "$STATE/guest.cpio" \
  -append "console=ttyS0 quiet panic=-1 norandmaps mitigations=off tsc=reliable LINK=$LINK STATE=$STATE"

until kubectl wait --for condition=Ready node/netem --timeout 1s >/dev/null 2>&1; do
  if ((SECONDS > 600)) || ! pgrep qemu-system >/dev/null; then tail -n 30 "$STATE/log/guest.log" >&2 && exit 1; fi
  sleep 2
done
rm "$STATE/guest.cpio"
