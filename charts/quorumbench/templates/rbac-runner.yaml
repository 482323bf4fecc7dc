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
  # A long manifest reaches its workflow in a ConfigMap.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  {{- include "quorumbench.runRules" . | nindent 2 }}
