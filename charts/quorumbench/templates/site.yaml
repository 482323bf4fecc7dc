{{- $validator := include "quorumbench.image" (dict "root" . "name" "validator") }}
{{- $policy := .Values.images.pullPolicy }}
{{- $images := dict "image" $validator "loadImage" $validator "imagePullPolicy" $policy "loadImagePullPolicy" $policy "imagePullSecrets" .Values.images.pullSecrets }}
{{- $nightly := pick .Values.nightly "baselineNights" "keepNights" "marginPercent" }}
{{- if lt (int $nightly.keepNights) (int $nightly.baselineNights) }}
{{- fail "nightly.keepNights: keep at least nightly.baselineNights" }}
{{- end }}
{{- $_ := set $nightly "image" (.Values.nightly.image | default (include "quorumbench.taggedImage" (dict "root" . "name" "validator"))) }}
{{- /* An image that was loaded onto the nodes has no registry to ask. */}}
{{- $loaded := or (hasPrefix "localhost/" $nightly.image) (and (eq $policy "Never") (not .Values.nightly.image)) }}
{{- $_ = set $nightly "pullPolicy" (ternary $policy "Always" $loaded) }}
{{- $committee := merge $images (deepCopy .Values.committee) }}
{{- with .Values.cloud.validators }}
{{- $_ = set $committee "onePerNode" .onePerNode }}
{{- $_ = set $committee "nodeSelector" (merge (dict) ($committee.nodeSelector | default dict) .nodeSelector) }}
{{- $_ = set $committee "tolerations" (concat ($committee.tolerations | default list) .tolerations | default list) }}
{{- end }}
{{- $site := dict "committee" $committee "nightly" $nightly "cloud" (.Values.cloud | default nil) }}
{{- $_ = set $site "deployTimeoutSeconds" .Values.runner.deployTimeoutSeconds }}
{{- $engines := dict }}
{{- range list "cometbft" "commonware" }}
{{- $_ = set $engines . (include "quorumbench.image" (dict "root" $ "name" .)) }}
{{- end }}
{{- $_ = set $site "engineImages" $engines }}
{{- $_ = set $site "hasShaper" .Values.shaper.enabled }}
{{- $_ = set $site "isScraped" (or .Values.monitoring.scraped .Values.monitoring.operator.enabled) }}
{{- $_ = set $site "grafanaUrl" .Values.monitoring.grafanaUrl }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: quorumbench
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
data:
  site.json: {{ toJson $site | quote }}
