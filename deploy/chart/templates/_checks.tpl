{{/* Refuses values that are well formed, but would be ignored or would break the pod. */}}
{{- define "logitgate.checks" -}}
{{- if and .Values.warm.schemas .Values.warm.configMap }}
  {{- fail "set warm.schemas or warm.configMap, not both" }}
{{- end }}
{{- if and .Values.warm.job.enabled (not (include "logitgate.schemas" .)) }}
  {{- fail "warm.job.enabled needs warm.schemas or warm.configMap" }}
{{- end }}
{{- if and .Values.gateway.policy (not .Values.gateway.enabled) }}
  {{- fail "gateway.policy needs gateway.enabled, or nothing would enforce it" }}
{{- end }}
{{- if and .Values.monitoring.prometheusRule (not .Values.monitoring.podMonitor) }}
  {{- fail "monitoring.prometheusRule needs monitoring.podMonitor, whose job the rules select" }}
{{- end }}
{{- if and .Values.sharedGPU (ne (int .Values.engine.gpus) 1) }}
  {{- fail "sharedGPU needs engine.gpus=1: the sidecar cannot mask logits under tensor or pipeline parallelism" }}
{{- end }}
{{- if eq (include "logitgate.engineKind" .) "sglang" }}
  {{- if .Values.sharedGPU }}
    {{- fail "sharedGPU needs engine.kind=vllm: SGLang masks its own logits" }}
  {{- end }}
  {{- if .Values.engine.proposals }}
    {{- fail "engine.proposals needs engine.kind=vllm" }}
  {{- end }}
  {{- if .Values.gateway.receiptShare }}
    {{- fail "gateway.receiptShare needs engine.kind=vllm: SGLang gives no receipts" }}
  {{- end }}
{{- end }}
{{- range .Values.engine.resources }}
  {{- if hasKey . "nvidia.com/gpu" }}
    {{- fail "set engine.gpus, not nvidia.com/gpu in engine.resources" }}
  {{- end }}
{{- end }}
{{- range .Values.engine.args }}
  {{- if regexMatch "^--(host|port|uds|model|model-path|tokenizer|tokenizer-path|grammar-backend)(=|$)" . }}
    {{- fail (printf "engine.args has %s, but the chart sets the engine's address, model, tokenizer and grammar backend" .) }}
  {{- end }}
{{- end }}
{{- range .Values.env }}
  {{- if hasPrefix "LOGITGATE_" .name }}
    {{- fail (printf "env has %s, which the sidecar and the plugin would both read: use sidecar.args or engine.env" .name) }}
  {{- end }}
{{- end }}
{{- range .Values.engine.env }}
  {{- if has .name (list "LOGITGATE_ADDRESS" "LOGITGATE_MODE") }}
    {{- fail (printf "engine.env has %s, which the chart sets: sharedGPU chooses the mode" .name) }}
  {{- end }}
  {{- if eq .name "LOGITGATE_PROPOSALS" }}
    {{- fail "set engine.proposals, not LOGITGATE_PROPOSALS in engine.env" }}
  {{- end }}
{{- end }}
{{- end }}
