# The manager watches this cluster-wide kind whatever its scope, and exits after two minutes if it may not
# (chaos-mesh/chaos-mesh#4417).
{{- $name := printf "quorumbench-remote-clusters-%s" .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - apiGroups: [chaos-mesh.org]
    resources: [remoteclusters]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: chaos-controller-manager, namespace: {{ .Release.Namespace | quote }}}]
