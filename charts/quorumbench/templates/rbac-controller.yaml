{{ include "quorumbench.account" (dict "root" . "name" "quorumbench-controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorumbench-controller
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
rules:
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [argoproj.io]
    resources: [cronworkflows]
    verbs: [get]
  # A long manifest reaches its workflow in a ConfigMap.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, get]
  {{- include "quorumbench.sweepRules" . | nindent 2 }}
{{- $scope := ternary "ClusterRole" "Role" .Values.controller.allNamespaces }}
{{- $name := printf "quorumbench-experiments-%s" .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $scope }}
metadata:
  name: {{ $name }}
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
rules:
  - apiGroups: [quorumbench.io]
    resources: [experiments]
    verbs: [list]
  - apiGroups: [quorumbench.io]
    resources: [experiments/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $scope }}Binding
metadata:
  name: {{ $name }}
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $scope }}, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: quorumbench-controller, namespace: {{ .Release.Namespace | quote }}}]
