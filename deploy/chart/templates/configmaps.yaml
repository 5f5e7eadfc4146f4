{{- with .Values.warm.schemas }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "logitgate.schemas" $ }}
  labels: {{- include "logitgate.labels" $ | nindent 4 }}
data:
  {{- range $file, $text := . }}
  {{ quote $file }}: {{ quote $text }}
  {{- end }}
{{- end }}
{{- with .Values.gateway.policy }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "logitgate.name" $ }}-policy
  labels: {{- include "logitgate.labels" $ | nindent 4 }}
data:
  policy.yaml: {{ quote . }}
{{- end }}
