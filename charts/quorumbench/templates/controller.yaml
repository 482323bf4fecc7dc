apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorumbench
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "quorumbench.controller" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "quorumbench.controller" . | nindent 8 }}
      annotations:
        # It reads the clusters once.
        quorumbench.io/cloud: {{ list .Values.cloud .Values.spokeTokens.controller | toJson | sha256sum }}
        quorumbench.io/image: {{ quote .Values.images.digests.runner }}
    spec:
      serviceAccountName: quorumbench-controller
      enableServiceLinks: false
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: {{ include "quorumbench.image" (dict "root" . "name" "runner") | quote }}
          imagePullPolicy: {{ .Values.images.pullPolicy }}
          args:
            - controller
            - --namespace={{ .Release.Namespace }}
            - --volume=/results
            - --site=/site/site.json
            - --listen=0.0.0.0:8080
            {{- if .Values.controller.allNamespaces }}
            - --all-namespaces
            {{- end }}
          ports: [{name: http, containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {{ toJson .Values.controller.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /results, readOnly: true}
            - {name: site, mountPath: /site}
            - {name: identity, mountPath: /identity}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: {{ include "quorumbench.claim" . | quote }}}
        - {name: site, configMap: {name: quorumbench}}
        - name: identity
          projected:
            sources:
              - serviceAccountToken: {audience: quorumbench, path: token}
              - secret: {name: quorumbench-controller-tokens, optional: true}
---
apiVersion: v1
kind: Service
metadata:
  name: quorumbench
  labels: {{- include "quorumbench.labels" . | nindent 4 }}
spec:
  selector: {{- include "quorumbench.controller" . | nindent 4 }}
  ports: [{name: http, port: 8080, targetPort: http}]
