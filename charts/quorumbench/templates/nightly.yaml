{{- with .Values.nightly }}
{{- if .enabled }}
{{- if and $.Values.cloud (not .suspend) (not (contains "maxCost" (print .sets .manifest))) }}
{{- fail "nightly.sets: nights on a cloud need a ceiling; add maxCost=DOLLARS" }}
{{- end }}
{{- $cron := $.Files.Get "workflows/nightly.yaml" | fromYaml }}
{{- $_ := set $cron.metadata "labels" (include "quorumbench.labels" $ | fromYaml) }}
{{- $_ = set $cron.metadata "annotations" (dict "quorumbench.io/overdue-hours" (toString (int .overdueHours))) }}
{{- $_ = set $cron.spec "schedules" (list .schedule) }}
{{- $_ = set $cron.spec "timezone" .timezone }}
{{- $_ = set $cron.spec "suspend" .suspend }}
{{- $_ = set $cron.spec.workflowSpec "activeDeadlineSeconds" (mul .deadlineHours 3600) }}
{{- $sets := .sets }}
{{- with .validators }}
{{- $sets = prepend $sets (printf "matrix.validators=%s" (toJson .)) }}
{{- end }}
{{- $texts := dict "manifest" (.manifest | default ($.Files.Get "nightly/scaling.yaml")) "sets" (toJson $sets) }}
{{- range $cron.spec.workflowSpec.arguments.parameters }}
{{- $_ = set . "value" (get $texts .name | b64enc) }}
{{- end }}
{{ toYaml $cron }}
{{- end }}
{{- end }}
