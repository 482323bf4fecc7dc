{{ include "quorumbench.account" (dict "root" . "name" "quorumbench-runner") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorumbench-runner
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
rules:
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [pods, secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
  - apiGroups: [chaos-mesh.org]
    resources: [networkchaos, podchaos]
    verbs: [get, delete]
  - apiGroups: [chaos-mesh.org]
    resources: [podnetworkchaos]
    verbs: [delete]
  {{- include "quorumbench.sweepRules" . | nindent 2 }}
