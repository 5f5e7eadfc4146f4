{{/* What is particular to each engine.kind: its first flags, and the path and time limit of each probe. */}}

{{- define "logitgate.engineKind" }}{{ .Values.engine.kind | default "vllm" }}{{ end }}

{{- define "logitgate.vllm" -}}
args:
  - {{ quote .Values.model }}
  - --shutdown-timeout={{ int .Values.engine.drainSeconds }}
  {{- with .Values.tokenizer }}
  - {{ printf "--tokenizer=%s" . | quote }}
  {{- end }}
ready: {path: /health, seconds: 5}
alive: {path: /health, seconds: 5}
{{- end }}

{{/* SGLang has no flag for its drain, which lasts until the pod's grace period ends. */}}
{{- define "logitgate.sglang" -}}
args:
  - {{ printf "--model-path=%s" .Values.model | quote }}
  {{- with .Values.tokenizer }}
  - {{ printf "--tokenizer-path=%s" . | quote }}
  {{- end }}
  # Named, so that an image without the plugin stops, where it would use xgrammar.
  - --grammar-backend=logitgate
  - --enable-metrics
ready: {path: /ready, seconds: 5}
# This route waits up to 20 seconds for a token.
alive: {path: /health, seconds: 25}
{{- end }}
