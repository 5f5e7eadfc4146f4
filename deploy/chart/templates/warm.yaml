{{- if .Values.warm.job.enabled }}
{{- $name := include "logitgate.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-sidecars
  labels: {{- include "logitgate.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A sidecar can be warmed while its engine loads, and one that is down must be named, not skipped.
  publishNotReadyAddresses: true
  selector: {{- include "logitgate.modelPods" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7400}
{{- if not .Values.warm.job.tokenSecret }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (printf "%s-token" $name) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-token
  labels: {{- include "logitgate.labels" . | nindent 4 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 40 | b64enc) $kept | quote }}
{{- end }}
{{- if .Values.replicas }}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot change, so each upgrade has a new one. A hook would make Helm wait for a free GPU.
  name: {{ $name }}-warm-{{ list .Release.Revision .Chart.Version .Values | toJson | sha256sum | trunc 8 }}
  labels: {{- include "logitgate.warmPods" . | nindent 4 }}
spec:
  # Each try waits for pods that are still starting, and for their engines' vocabularies.
  # A further one finds those that a rollout has put in their place.
  backoffLimit: 9
  template:
    metadata:
      labels: {{- include "logitgate.warmPods" . | nindent 8 }}
    spec:
      {{- include "logitgate.pod" . | nindent 6 }}
      restartPolicy: Never
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      containers:
        - name: warm
          image: {{ quote .Values.image }}
          {{- include "logitgate.container" . | nindent 10 }}
          args:
            - warm
            - --address=dns:///{{ $name }}-sidecars.{{ .Release.Namespace }}.svc:7400
            - --wait
            - --min-pods={{ int .Values.replicas }}
            - --token-file=/etc/logitgate/token/token
            {{- include "logitgate.grammarOptions" . | nindent 12 }}
            - /etc/logitgate/schemas
          resources: {{ toJson .Values.warm.job.resources }}
          volumeMounts:
            - {name: schemas, mountPath: /etc/logitgate/schemas, readOnly: true}
            - {name: token, mountPath: /etc/logitgate/token, readOnly: true}
      volumes:
        - name: schemas
          configMap: {name: {{ include "logitgate.schemas" . | quote }}}
        {{- include "logitgate.tokenVolume" . | nindent 8 }}
{{- end }}
{{- end }}
