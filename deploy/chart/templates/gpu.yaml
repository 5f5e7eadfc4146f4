{{- if .Values.sharedGPU }}
{{- if semverCompare "<1.34.0-0" .Capabilities.KubeVersion.Version }}
  {{- fail "sharedGPU needs Kubernetes 1.34 or later" }}
{{- end }}
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: {{ include "logitgate.name" . }}-gpu
  labels: {{- include "logitgate.labels" . | nindent 4 }}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: {{ quote .Values.gpuDeviceClass }}
{{- end }}
