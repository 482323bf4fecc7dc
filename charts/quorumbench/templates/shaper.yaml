{{- if .Values.shaper.enabled }}
{{- /* Apart from the benchmark's namespace, so that whoever may create pods there gains no privileges. */}}
{{- $namespace := printf "%s-chaos" .Release.Namespace }}
{{- $labels := dict "app.kubernetes.io/name" "quorumbench" "app.kubernetes.io/component" "shaper" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: quorumbench-shaper
  namespace: {{ quote $namespace }}
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ toJson $labels }}
      annotations:
        quorumbench.io/image: {{ quote .Values.images.digests.validator }}
    spec:
      serviceAccountName: quorumbench-shaper
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      # Validators' nodes are often tainted.
      tolerations: [{operator: Exists}]
      imagePullSecrets:
        {{- range .Values.images.pullSecrets }}
        - name: {{ quote . }}
        {{- else }} []
        {{- end }}
      containers:
        - name: shaper
          image: {{ include "quorumbench.image" (dict "root" . "name" "validator") | quote }}
          imagePullPolicy: {{ .Values.images.pullPolicy }}
          command: [quorumbench, shaper, --namespace={{ .Release.Namespace }}, --network-namespaces=/netns]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources: {{ toJson .Values.shaper.resources }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The default profile refuses to open a namespace's file.
            appArmorProfile: {type: Unconfined}
            # To enter a pod's network, and to change its queues.
            capabilities: {drop: [ALL], add: [SYS_ADMIN, NET_ADMIN]}
          volumeMounts:
            - {name: netns, mountPath: /netns, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        - {name: netns, hostPath: {path: {{ quote .Values.shaper.networkNamespaces }}, type: DirectoryOrCreate}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quorumbench-shaper
  namespace: {{ quote $namespace }}
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorumbench-shaper
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorumbench-shaper
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quorumbench-shaper}
subjects: [{kind: ServiceAccount, name: quorumbench-shaper, namespace: {{ quote $namespace }}}]
{{- /* A pod can use the registry credentials of its own namespace alone. */}}
{{- range .Values.images.pullSecrets }}
{{- with lookup "v1" "Secret" $.Release.Namespace . }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote .metadata.name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "quorumbench.labels" $ | nindent 4 }}
type: {{ quote .type }}
data: {{ toJson .data }}
{{- end }}
{{- end }}
{{- end }}
