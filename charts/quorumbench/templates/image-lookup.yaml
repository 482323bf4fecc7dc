{{- if .Values.images.lookUp }}
# The node that runs this pod pulls as the platform will, and reports the digests in the pod's status.
apiVersion: v1
kind: Pod
metadata:
  generateName: quorumbench-image-lookup-
spec:
  restartPolicy: Never
  activeDeadlineSeconds: 900
  automountServiceAccountToken: false
  nodeSelector: {{ toJson .Values.nodeSelector }}
  tolerations: {{ toJson .Values.tolerations }}
  imagePullSecrets:
    {{- range .Values.images.pullSecrets }}
    - name: {{ quote . }}
    {{- else }} []
    {{- end }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    {{- range list "runner" "validator" }}
    - name: {{ . }}
      image: {{ include "quorumbench.taggedImage" (dict "root" $ "name" .) | quote }}
      imagePullPolicy: {{ empty (include "quorumbench.isLoaded" $) | ternary "Always" $.Values.images.pullPolicy }}
      command: [quorumbench, --version]
      resources: {{ toJson $.Values.runner.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
    {{- end }}
{{- end }}
