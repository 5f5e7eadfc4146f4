{{- $name := include "logitgate.name" . }}
{{- $labels := merge (include "logitgate.labels" . | fromYaml) (.Values.monitoring.labels | default dict) }}
{{- /* Each release has its own job, so that two do not raise each other's alerts. */}}
{{- $job := printf "%s/%s" .Release.Namespace $name }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ quote $name }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "logitgate.modelPods" . | nindent 6 }}
  podMetricsEndpoints:
    {{- range ternary (list "metrics" "gateway-metrics") (list "metrics") .Values.gateway.enabled }}
    - port: {{ . }}
      # A pod is Pending until the engine starts, and a sidecar that cannot start must still count as down.
      filterRunning: false
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ quote $job }}}
    {{- end }}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote $name }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "job=\"logitgate\"" (printf "job=%q" $job) | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  logitgate.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
