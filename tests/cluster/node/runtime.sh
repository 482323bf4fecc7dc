# shellcheck shell=bash
# Writes the settings of a node's container runtime and kubelet into the current folder, which is STATE there.
mkdir cni
cat >cni/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "${ADDRESS%.1}.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}
}]}
END
cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = { bin_dir = "$TOOLS/lib/cni", conf_dir = "$STATE/cni" }
registry.mirrors."10.244.0.1:5000".endpoint = ["http://10.244.0.1:5000"]
registry.mirrors."10.244.1.1:5000".endpoint = ["http://10.244.1.1:5000"]
END
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: $STATE/ca.crt}}
tlsCertFile: $STATE/tls.crt
tlsPrivateKeyFile: $STATE/tls.key
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi, nodefs.available: "0%", imagefs.available: "0%"}
END
