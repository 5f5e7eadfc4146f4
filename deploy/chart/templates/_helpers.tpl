{{/* A Service's name must start with a letter and hold no dot, and the longest suffix must fit in 63 characters. */}}
{{- define "logitgate.name" -}}
{{- $name := .Release.Name -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,47}$" $name) -}}
{{- $name = printf "logitgate-%s" (sha256sum $name | trunc 12) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "logitgate.release" -}}
app.kubernetes.io/name: logitgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "logitgate.labels" -}}
{{ include "logitgate.release" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "logitgate.modelPods" -}}
{{ include "logitgate.release" . }}
app.kubernetes.io/component: model
{{- end }}

{{- define "logitgate.warmPods" -}}
{{ include "logitgate.release" . }}
app.kubernetes.io/component: warm
{{- end }}

{{/* The ConfigMap with the schemas, or nothing. */}}
{{- define "logitgate.schemas" -}}
{{- if .Values.warm.schemas }}{{ include "logitgate.name" . }}-schemas{{ else }}{{ .Values.warm.configMap }}{{ end -}}
{{- end }}

{{- define "logitgate.grammarOptions" -}}
- --order={{ .Values.warm.order }}
- --objects={{ .Values.warm.objects }}
- --whitespace={{ .Values.warm.whitespace }}
{{- end }}

{{- define "logitgate.tokenVolume" -}}
- name: token
  secret:
    secretName: {{ .Values.warm.job.tokenSecret | default (printf "%s-token" (include "logitgate.name" .)) | quote }}
    items: [{key: token, path: token}]
{{- end }}

{{/* What both kinds of pod have. */}}
{{- define "logitgate.pod" -}}
# A Service named logitgate, vllm or sglang would set variables that those programs read.
enableServiceLinks: false
automountServiceAccountToken: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with .Values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- end }}

{{/* What every container has. */}}
{{- define "logitgate.container" -}}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
