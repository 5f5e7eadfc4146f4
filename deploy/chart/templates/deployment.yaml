{{- include "logitgate.checks" . }}
{{- $name := include "logitgate.name" . }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- with .Values.gateway.policy }}
  {{- /* The gateway reads its policy once, so a change must replace the pods. The sidecar follows its schemas. */}}
  {{- $_ := set $annotations "checksum/policy" (sha256sum .) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote $name }}
  labels: {{- include "logitgate.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  # The usual ten minutes, for the images, and then the model.
  progressDeadlineSeconds: {{ add 600 .Values.engine.startupSeconds }}
  {{- with .Values.strategy }}
  strategy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels: {{- include "logitgate.modelPods" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "logitgate.modelPods" . | fromYaml) (.Values.podLabels | default dict) | toJson }}
      annotations: {{ toJson $annotations }}
    spec:
      {{- include "logitgate.pod" . | nindent 6 }}
      # The engine drains first. The rest is for its preStop sleep, and then for the gateway and the sidecar.
      terminationGracePeriodSeconds: {{ add .Values.engine.drainSeconds 30 }}
      {{- if .Values.sharedGPU }}
      shareProcessNamespace: true
      resourceClaims:
        - {name: gpu, resourceClaimTemplateName: {{ $name }}-gpu}
      {{- end }}
      {{- range list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "runtimeClassName" "priorityClassName" }}
      {{- if get $.Values . }}
      {{ . }}: {{ get $.Values . | toJson }}
      {{- end }}
      {{- end }}
      # Native sidecars start before the engine, and stop after it.
      initContainers:
        - {{ include "logitgate.sidecar" . | indent 10 | trim }}
        {{- if .Values.gateway.enabled }}
        - {{ include "logitgate.gateway" . | indent 10 | trim }}
        {{- end }}
      containers:
        - {{ include "logitgate.engine" . | indent 10 | trim }}
      volumes:
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: {{ quote .Values.engine.sharedMemory }}}
        - name: tmp
          emptyDir: {}
        - name: cache
          {{- .Values.cacheVolume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- with .Values.modelVolume }}
        - name: models
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- with include "logitgate.schemas" . }}
        - name: schemas
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- if .Values.warm.job.enabled }}
        {{- include "logitgate.tokenVolume" . | nindent 8 }}
        {{- end }}
        {{- if .Values.gateway.policy }}
        - name: policy
          configMap: {name: {{ $name }}-policy}
        {{- end }}
