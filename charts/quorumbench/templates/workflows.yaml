{{- /* Read as data, since Argo's braces are not Helm's. */}}
{{- $workflow := .Files.Get "workflows/experiment.yaml" | fromYaml }}
{{- $_ := set $workflow.metadata "labels" (include "quorumbench.labels" . | fromYaml) }}
{{- $_ = set $workflow.spec "tolerations" .Values.tolerations }}
{{- $_ = set (first $workflow.spec.volumes).persistentVolumeClaim "claimName" (include "quorumbench.claim" .) }}
{{- range $workflow.spec.templates }}
{{- if and .container $.Values.cloud.bucket }}
{{- $_ = set .outputs "artifacts" (include "quorumbench.outbox" $.Values.cloud.bucket | fromYamlArray) }}
{{- end }}
{{- with .container }}
{{- $_ = set . "image" (include "quorumbench.image" (dict "root" $ "name" "runner")) }}
{{- $_ = set . "imagePullPolicy" $.Values.images.pullPolicy }}
{{- $_ = set . "resources" $.Values.runner.resources }}
{{- end }}
{{- end }}
{{ toYaml $workflow }}
