{{- range $account, $rules := dict "runner" "runRules" "controller" "sweepRules" "prometheus" "discoverRules" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorumbench-hub-{{ $account }}
rules: {{- include (print "quorumbench." $rules) $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorumbench-hub-{{ $account }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quorumbench-hub-{{ $account }}}
subjects:
{{- if $.Values.userPrefix }}
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: {{ printf "%ssystem:serviceaccount:%s:quorumbench-%s" $.Values.userPrefix $.Release.Namespace $account | quote }}
{{- else }}
  - {kind: ServiceAccount, name: quorumbench-hub-{{ $account }}, namespace: {{ quote $.Release.Namespace }}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quorumbench-hub-{{ $account }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: quorumbench-hub-{{ $account }}
  annotations:
    kubernetes.io/service-account.name: quorumbench-hub-{{ $account }}
{{- end }}
{{- end }}
