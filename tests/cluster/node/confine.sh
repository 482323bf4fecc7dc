# shellcheck shell=bash
# Keeps the node from changing anything outside its namespaces. Mounts are private here.
hostname "$NODE"
mount -t tmpfs tmpfs /run
for folder in /var/lib /var/log /usr/libexec; do
  mkdir -p "mounts$folder"
  mount --bind "mounts$folder" "$folder"
done
# The runtime creates what a pod mounts from its node, and Chaos Mesh's daemon mounts /lib/modules.
mkdir -p mounts/lib/{upper,work}
mount -t overlay -o "lowerdir=/lib/,upperdir=$STATE/mounts/lib/upper,workdir=$STATE/mounts/lib/work" overlay /lib/
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
while IFS=: read -r _ controller _; do
  [[ -n $controller ]] || continue
  mkdir "/sys/fs/cgroup/${controller#name=}"
  mount -t cgroup -o "${controller/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controller#name=}"
done </proc/self/cgroup

# cover PATH TEXT
cover() {
  local file
  file=$(mktemp -p /run)
  echo "$2" >"$file"
  chmod 644 "$file"
  mount --bind "$file" "$1"
}
# The kubelet would write these for the whole host, so it is shown the values that it wants.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  cover "/proc/sys/${setting%=*}" "${setting#*=}"
done
cover /etc/resolv.conf "nameserver 127.0.0.1"
cover /etc/hosts "127.0.0.1 localhost"$'\n'"$ADDRESS $NODE"
mount --bind /dev/null /dev/kmsg
mount --make-rshared /

# One bridge, and no default route.
ip link set lo up
ip link add cni0 address 02:00:00:00:00:01 type bridge
ip address add "$ADDRESS/24" dev cni0
ip link set cni0 up
ip route add 10.96.0.0/16 dev cni0
sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
