# Bound to nobody: bind it to the people who run experiments.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorumbench-user
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
rules:
  - apiGroups: [quorumbench.io]
    resources: [experiments]
    verbs: [create, get, list, watch, patch, delete]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [create, get, list, watch, patch, delete]
  - apiGroups: [argoproj.io]
    resources: [workflowtemplates, cronworkflows]
    verbs: [get]
  # A long manifest reaches its workflow in a ConfigMap.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  # Results are read through a port that the controller opens to its own pod alone.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  - apiGroups: ["", apps, chaos-mesh.org]
    resources: [pods, pods/log, events, persistentvolumeclaims, deployments, networkchaos, podchaos]
    verbs: [get, list, watch]
