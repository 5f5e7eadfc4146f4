apiVersion: v1
kind: Service
metadata:
  name: {{ include "logitgate.name" . | quote }}
  labels: {{- include "logitgate.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "logitgate.modelPods" . | nindent 4 }}
  ports:
    - name: http
      port: {{ int .Values.service.port }}
      # By number, so that while the gateway rolls out, old pods without it get no requests.
      targetPort: {{ ternary 8080 8000 .Values.gateway.enabled }}
