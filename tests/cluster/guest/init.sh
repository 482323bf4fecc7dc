#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. The kernel's command line gives it LINK and STATE.
set -eu
export PATH=/bin:/sbin

# A container cannot pivot away from the kernel's first file system, so the guest moves to a mount of it.
if [ "${1:-}" != moved ]; then
  /bin/busybox --install -s /bin
  mkdir -p /new /proc /sys /dev /run /tmp /etc /var/lib /var/log
  mount --bind / /new
  cd /new
  mount --move . /
  exec chroot . /init moved
fi

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$folder"; done
ln -s /run /var/run
mount --make-rshared /
hostname netem
echo "127.0.0.1 localhost" >/etc/hosts
echo "root:x:0:0::/:/bin/sh" >/etc/passwd
touch /etc/resolv.conf

# The kernel loads Chaos Mesh's other modules when they are first asked for.
/sbin/modprobe --all virtio_pci virtio_net overlay ip_tables
ip link set lo up
ip link set eth0 up
ip address add "$LINK.2/24" dev eth0
ip route add default via "$LINK.1"
sysctl -qw net.ipv4.ip_forward=1
sysctl -qp /buffers.conf

cd "$STATE"
# The kubelet and the runtime poll all the time, and emulated cores are slow. Pods have cgroups, and keep their share.
renice -n 19 -p $$
containerd --config containerd.toml &
until ctr version >/dev/null 2>&1; do sleep 1; done
for archive in *.tar; do
  ctr -n k8s.io images import "$archive"
  rm "$archive"
done
exec kubelet --kubeconfig admin.conf --config kubelet.yaml --node-ip "$LINK.2" \
  --node-labels kernel=netem --register-with-taints kernel=netem:NoSchedule --housekeeping-interval 60s
