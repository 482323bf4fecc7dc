{{- /* Read as data, since Argo's braces are not Helm's. */}}
{{- $workflow := .Files.Get "workflows/experiment.yaml" | fromYaml }}
{{- $_ := set $workflow.metadata "labels" (include "quorumbench.labels" . | fromYaml) }}
{{- $_ = set $workflow.spec "tolerations" .Values.tolerations }}
{{- $_ = set (first $workflow.spec.volumes).persistentVolumeClaim "claimName" (include "quorumbench.claim" .) }}
{{- range $workflow.spec.templates }}
{{- if and .outputs $.Values.cloud.bucket }}
{{- $_ = set .outputs "artifacts" (include "quorumbench.outbox" $.Values.cloud.bucket | fromYamlArray) }}
{{- end }}
{{- with .container }}
{{- $_ = set . "image" (include "quorumbench.image" (dict "root" $ "name" "runner")) }}
{{- $_ = set . "imagePullPolicy" $.Values.images.pullPolicy }}
{{- $_ = set . "resources" $.Values.runner.resources }}
{{- end }}
{{- if eq .name "simulations" }}
{{- $_ = set . "parallelism" $.Values.simulations.parallelism }}
{{- end }}
{{- if eq .name "simulation" }}
{{- $_ = set .container "resources" $.Values.simulations.resources }}
{{- if eq $.Values.results.accessMode "ReadWriteMany" }}
{{- /* A template's affinity, even an empty one, replaces the workflow's. */}}
{{- $_ = set . "affinity" dict }}
{{- end }}
{{- end }}
{{- end }}
{{ toYaml $workflow }}
