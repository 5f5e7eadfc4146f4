{{/*
The containers of a model pod. logitgate's own get flags only: a LOGITGATE_* variable is a flag to the binary and a
setting to the plugin, so only the engine has any.
*/}}

{{- define "logitgate.socket" }}unix:///run/logitgate/logitgate.sock{{ end }}

{{- define "logitgate.sidecar" -}}
{{- $loadsTokenizer := false }}
{{- range .Values.sidecar.args }}
  {{- $loadsTokenizer = or $loadsTokenizer (regexMatch "^--tokenizer(=|$)" .) }}
{{- end -}}
name: sidecar
image: {{ quote .Values.image }}
restartPolicy: Always
{{ include "logitgate.container" . }}
args:
  - serve
  - --device={{ ternary "cuda" "cpu" .Values.sharedGPU }}
  - --listen={{ include "logitgate.socket" . }}
  {{- if .Values.warm.job.enabled }}
  - --listen=:7400
  - --token-file=/etc/logitgate/token/token
  {{- end }}
  - --metrics-listen=:7401
  - --log-format=json
  {{- with .Values.logLevel }}
  - --log-level={{ . }}
  {{- end }}
  {{- if include "logitgate.schemas" . }}
  - --warm=/etc/logitgate/schemas
  {{- include "logitgate.grammarOptions" . | nindent 2 }}
  {{- end }}
  {{- range .Values.sidecar.args }}
  - {{ quote . }}
  {{- end }}
env:
  {{- if $loadsTokenizer }}
  {{- include "logitgate.hubEnv" . | nindent 2 }}
  {{- end }}
  {{- range .Values.env }}
  - {{ toJson . }}
  {{- end }}
  {{- if (.Values.tracing).endpoint }}
  {{- include "logitgate.tracingEnv" . | nindent 2 }}
  {{- end }}
ports:
  - {name: metrics, containerPort: 7401}
  {{- if .Values.warm.job.enabled }}
  - {name: grpc, containerPort: 7400}
  {{- end }}
# The engine starts once this passes, which is at once unless the sidecar loads a tokenizer of its own.
startupProbe:
  httpGet: {path: /readyz, port: 7401}
  periodSeconds: 2
  failureThreshold: 300
{{ include "logitgate.probes" 7401 }}
{{- $resources := deepCopy (.Values.sidecar.resources | default dict) }}
{{- if .Values.sharedGPU }}
  {{- $_ := set $resources "claims" (list (dict "name" "gpu")) }}
{{- end }}
resources: {{ toJson $resources }}
volumeMounts:
  {{- include "logitgate.sharedMounts" . | nindent 2 }}
  {{- if $loadsTokenizer }}
  - {name: cache, mountPath: /cache}
  {{- end }}
  {{- if .Values.sharedGPU }}
  - {name: shm, mountPath: /dev/shm}
  {{- end }}
  {{- if include "logitgate.schemas" . }}
  - {name: schemas, mountPath: /etc/logitgate/schemas, readOnly: true}
  {{- end }}
  {{- if .Values.warm.job.enabled }}
  - {name: token, mountPath: /etc/logitgate/token, readOnly: true}
  {{- end }}
{{- end }}

{{- define "logitgate.gateway" -}}
name: gateway
image: {{ quote .Values.image }}
restartPolicy: Always
{{ include "logitgate.container" . }}
args:
  - gateway
  - --backend=http://127.0.0.1:8000
  - --listen=:8080
  - --metrics-listen=:7402
  - --log-format=json
  {{- with .Values.logLevel }}
  - --log-level={{ . }}
  {{- end }}
  {{- if .Values.gateway.policy }}
  - --policy=/etc/logitgate/policy/policy.yaml
  {{- end }}
  - --sidecar={{ include "logitgate.socket" . }}
  {{- range .Values.gateway.uncheckedRoutes }}
  - {{ printf "--unchecked-route=%s" . | quote }}
  {{- end }}
  {{- with .Values.gateway.receiptShare }}
  - --receipt-share={{ . }}
  {{- end }}
  {{- range .Values.gateway.args }}
  - {{ quote . }}
  {{- end }}
{{- if (.Values.tracing).endpoint }}
env:
  {{- include "logitgate.tracingEnv" . | nindent 2 }}
{{- end }}
ports:
  - {name: http, containerPort: 8080}
  - {name: gateway-metrics, containerPort: 7402}
# A wrong policy stops the pod here, before the model is loaded.
startupProbe:
  httpGet: {path: /readyz, port: 7402}
  periodSeconds: 1
  failureThreshold: 60
{{ include "logitgate.probes" 7402 }}
resources: {{ toJson .Values.gateway.resources }}
volumeMounts:
  {{- if .Values.gateway.policy }}
  - {name: policy, mountPath: /etc/logitgate/policy, readOnly: true}
  {{- end }}
  - {name: socket, mountPath: /run/logitgate}
{{- end }}

{{- define "logitgate.engine" -}}
{{- $kind := include "logitgate.engineKind" . }}
{{- $engine := include (printf "logitgate.%s" $kind) . | fromYaml -}}
name: {{ $kind }}
image: {{ .Values.engine.image | default (printf "logitgate-%s:local" $kind) | quote }}
{{ include "logitgate.container" . }}
command: [{{ $kind }}, serve]
args:
  {{- toYaml $engine.args | nindent 2 }}
  {{- range .Values.engine.args }}
  - {{ quote . }}
  {{- end }}
  # Last, so that nothing above can open a way round the gateway.
  - --host={{ ternary "127.0.0.1" "0.0.0.0" .Values.gateway.enabled }}
  - --port=8000
env:
  - {name: LOGITGATE_ADDRESS, value: {{ include "logitgate.socket" . | quote }}}
  - {name: LOGITGATE_MODE, value: {{ ternary "sidecar" "engine" .Values.sharedGPU }}}
  {{- with .Values.engine.proposals }}
  - {name: LOGITGATE_PROPOSALS, value: {{ int . | quote }}}
  {{- end }}
  # The image does not know the pod's user, and PyTorch asks for its name and home.
  - {name: USER, value: {{ $kind }}}
  - {name: HOME, value: /cache}
  {{- include "logitgate.hubEnv" . | nindent 2 }}
  {{- range concat (.Values.env | default list) (.Values.engine.env | default list) }}
  - {{ toJson . }}
  {{- end }}
{{- if not .Values.gateway.enabled }}
ports:
  - {name: http, containerPort: 8000}
{{- end }}
startupProbe:
  {{- include "logitgate.engineProbe" (list . $engine.ready) | nindent 2 }}
  failureThreshold: {{ div .Values.engine.startupSeconds 10 }}
readinessProbe:
  {{- include "logitgate.engineProbe" (list . $engine.ready) | nindent 2 }}
livenessProbe:
  {{- include "logitgate.engineProbe" (list . $engine.alive) | nindent 2 }}
  failureThreshold: 6
lifecycle:
  # Requests still arrive until every node has seen the pod leave the Service.
  preStop:
    sleep: {seconds: 5}
{{- $resources := deepCopy (.Values.engine.resources | default dict) }}
{{- if .Values.sharedGPU }}
  {{- $_ := set $resources "claims" (list (dict "name" "gpu")) }}
{{- else if .Values.engine.gpus }}
  {{- $_ := merge $resources (dict "limits" (dict "nvidia.com/gpu" .Values.engine.gpus)) }}
{{- end }}
resources: {{ toJson $resources }}
volumeMounts:
  {{- include "logitgate.sharedMounts" . | nindent 2 }}
  - {name: cache, mountPath: /cache}
  - {name: shm, mountPath: /dev/shm}
  - {name: tmp, mountPath: /tmp}
{{- end }}

{{/* Takes the root, and one of an engine's probes. */}}
{{- define "logitgate.engineProbe" -}}
{{- $probe := last . }}
{{- if (first .).Values.gateway.enabled -}}
# The kubelet cannot reach loopback, and a probe through the gateway would restart the engine for the gateway's fault.
exec:
  command: [curl, --fail, --silent, --show-error, --noproxy, "*", "http://127.0.0.1:8000{{ $probe.path }}"]
{{- else -}}
httpGet: {path: {{ $probe.path }}, port: 8000}
{{- end }}
periodSeconds: 10
timeoutSeconds: {{ $probe.seconds }}
{{- end }}

{{/* Takes the port. */}}
{{- define "logitgate.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: {{ . }}}
  periodSeconds: 5
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  periodSeconds: 10
  timeoutSeconds: 3
{{- end }}

{{- define "logitgate.hubEnv" -}}
- {name: HF_HOME, value: /cache/huggingface}
{{- with .Values.huggingFaceSecret }}
- name: HF_TOKEN
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: token}
{{- end }}
{{- end }}

{{- define "logitgate.tracingEnv" -}}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote .Values.tracing.endpoint }}}
- {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ quote .Values.tracing.protocol }}}
- {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
- {name: OTEL_TRACES_SAMPLER_ARG, value: {{ quote .Values.tracing.sampleRatio }}}
{{- range .Values.tracing.env }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "logitgate.sharedMounts" -}}
- {name: socket, mountPath: /run/logitgate}
{{- if .Values.modelVolume }}
- {name: models, mountPath: /models, readOnly: true}
{{- end }}
{{- end }}
