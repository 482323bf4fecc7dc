{{- /* Bare pods: a replacement would have a new address and no chaos, so a lost pod fails the run. */}}
{{- range $validator := .Values.validators }}
{{- $index := int $validator.index }}
{{- with $ }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ printf "%s-%d" .Release.Name $index | quote }}
  labels:
    {{- include "committee.labels" . | nindent 4 }}
    quorumbench.io/validator: {{ $index | quote }}
    quorumbench.io/region: {{ $validator.region | quote }}
  annotations:
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    {{- with .Values.shaping }}
    quorumbench.io/shaping: {{ quote . }}
    {{- end }}
    {{- range $name, $value := $validator.metricLabels }}
    {{ printf "metrics.quorumbench.io/%s" $name | quote }}: {{ quote $value }}
    {{- end }}
    {{- /* pod-failure passes over a container whose image it has noted already, so the generator lives. */}}
    {{- range .Values.crashes }}
    {{ printf "chaos-mesh-%s-pod-failure-load-normal-image" . | quote }}: {{ $.Values.loadImage | quote }}
    {{- end }}
spec:
  activeDeadlineSeconds: {{ int64 .Values.deadlineSeconds }}
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  enableServiceLinks: false
  imagePullSecrets:
    {{- range .Values.imagePullSecrets }}
    - name: {{ quote . }}
    {{- else }} []
    {{- end }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  nodeSelector: {{ merge (dict) .Values.placement.nodeSelector .Values.nodeSelector | toJson }}
  tolerations: {{ concat .Values.tolerations .Values.placement.tolerations | default list | toJson }}
  {{- if or .Values.onePerNode .Values.placement.onePerNode }}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: { {{- include "committee.selector" . -}} }
  {{- else }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: { {{- include "committee.selector" . -}} }
  {{- end }}
  containers:
    - name: validator
      image: {{ .Values.image | quote }}
      {{- include "committee.container" .Values.imagePullPolicy | nindent 6 }}
      env:
        {{- include "committee.token" . | nindent 8 }}
        - {name: QUORUMBENCH_CONTROL_ADDRESS, value: "0.0.0.0:7000"}
        - {name: QUORUMBENCH_PEER_ADDRESS, value: "0.0.0.0:7001"}
        - {name: QUORUMBENCH_CLIENT_ADDRESS, value: "0.0.0.0:7002"}
        - {name: QUORUMBENCH_DATA, value: /data}
      ports:
        - {name: control, containerPort: 7000}
        - {name: peer, containerPort: 7001}
        - {name: client, containerPort: 7002}
      resources: {{ mergeOverwrite (deepCopy .Values.resources) ($validator.resources | default dict) | toJson }}
      volumeMounts: [{name: data, mountPath: /data}]
    - name: load
      image: {{ .Values.loadImage | quote }}
      {{- include "committee.container" .Values.loadImagePullPolicy | nindent 6 }}
      command: [quorumbench, load, --control, "0.0.0.0:7003"]
      env: {{- include "committee.token" . | nindent 8 }}
      ports: [{name: load, containerPort: 7003}]
      resources: {{ toJson .Values.loadResources }}
  volumes: [{name: data, emptyDir: {}}]
{{- end }}
{{- end }}
