{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "logitgate.name" . | quote }}
  labels: {{- include "logitgate.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "logitgate.modelPods" . | nindent 6 }}
  policyTypes: [Ingress]
  # A rule with no peers would admit everyone, so it is left out.
  ingress:
    {{- with .Values.networkPolicy.clients }}
    - from: {{ toJson . }}
      ports:
        - port: {{ ternary 8080 8000 $.Values.gateway.enabled }}
    {{- end }}
    {{- with .Values.networkPolicy.monitors }}
    - from: {{ toJson . }}
      ports:
        - port: 7401
        {{- if $.Values.gateway.enabled }}
        - port: 7402
        {{- end }}
    {{- end }}
    {{- if .Values.warm.job.enabled }}
    - from:
        - podSelector:
            matchLabels: {{- include "logitgate.warmPods" . | nindent 14 }}
      ports:
        - port: 7400
    {{- end }}
{{- end }}
