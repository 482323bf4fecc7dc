{{- $validator := include "quorumbench.image" (dict "root" . "name" "validator") }}
{{- $images := dict "image" $validator "loadImage" $validator "imagePullPolicy" .Values.images.pullPolicy "imagePullSecrets" .Values.images.pullSecrets }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: quorumbench
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
data:
  site.json: {{ dict "deployTimeoutSeconds" .Values.runner.deployTimeoutSeconds "committee" (merge $images .Values.committee) | toJson | quote }}
---
{{- /* Read as data, since Argo's braces are not Helm's. */}}
{{- $workflow := .Files.Get "workflows/experiment.yaml" | fromYaml }}
{{- $_ := set $workflow.metadata "labels" (include "quorumbench.labels" . | fromYaml) }}
{{- $_ = set $workflow.spec "tolerations" .Values.tolerations }}
{{- $_ = set (first $workflow.spec.volumes).persistentVolumeClaim "claimName" (include "quorumbench.claim" .) }}
{{- range $workflow.spec.templates }}
{{- with .container }}
{{- $_ = set . "image" (include "quorumbench.image" (dict "root" $ "name" "runner")) }}
{{- $_ = set . "imagePullPolicy" $.Values.images.pullPolicy }}
{{- $_ = set . "resources" $.Values.runner.resources }}
{{- end }}
{{- end }}
{{ toYaml $workflow }}
