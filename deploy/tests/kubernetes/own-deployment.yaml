# Stands for the Deployment that deploy/patch.yaml is applied to.
apiVersion: apps/v1
kind: Deployment
metadata: {name: own}
spec:
  selector:
    matchLabels: {app: own}
  template:
    metadata:
      labels: {app: own}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 2000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: vllm
          image: vllm/vllm-openai
          args: [own/model]
          env: [{name: HF_HOME, value: /data}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes:
        - {name: data, emptyDir: {}}
