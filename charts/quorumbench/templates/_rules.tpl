{{- /* The rights over validators, which the spoke chart grants in its cluster too. */}}

{{- /* What it takes to remove a committee, stuck chaos included. */}}
{{- define "quorumbench.sweepRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, deletecollection]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list, deletecollection]
# Chaos Mesh's webhook lets only those patch an object who may create it (2.8) or update it (later).
- apiGroups: [chaos-mesh.org]
  resources: [networkchaos, podchaos]
  verbs: [create, list, patch, update, deletecollection]
{{- end }}

{{- define "quorumbench.runRules" -}}
- apiGroups: [""]
  resources: [pods, secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
# For what an autoscaler says of a pod that finds no node.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [create]
- apiGroups: [chaos-mesh.org]
  resources: [networkchaos, podchaos]
  verbs: [get, delete]
{{ include "quorumbench.sweepRules" . }}
{{- end }}

{{- define "quorumbench.discoverRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
{{- end }}
