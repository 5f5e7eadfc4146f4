# Adds the sidecar to a vLLM or SGLang Deployment of your own. Edit the three marked lines, then:
#   kubectl patch deployment NAME --patch-file deploy/patch.yaml
spec:
  template:
    spec:
      # A Service named logitgate, vllm or sglang would set variables that those programs read.
      enableServiceLinks: false
      securityContext:
        # Lets the engine open the socket, whatever its user. This replaces the list, so add any groups that you have.
        supplementalGroups: [65532]
      initContainers:
        - name: logitgate
          image: logitgate:local # EDIT: your build of the Dockerfile
          restartPolicy: Always
          args:
            - serve
            - --device=cpu
            - --listen=unix:///run/logitgate/logitgate.sock
            - --metrics-listen=:7401
            - --log-format=json
          ports:
            - {name: logitgate, containerPort: 7401}
          startupProbe:
            httpGet: {path: /readyz, port: 7401}
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: 7401}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: 7401}
            timeoutSeconds: 3
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: logitgate-socket, mountPath: /run/logitgate}
      containers:
        - name: vllm # EDIT: the name of your engine's container
          image: logitgate-vllm:local # EDIT: your build of deploy/vllm.Dockerfile or sglang.Dockerfile
          env:
            - {name: LOGITGATE_ADDRESS, value: "unix:///run/logitgate/logitgate.sock"}
          volumeMounts:
            - {name: logitgate-socket, mountPath: /run/logitgate}
      volumes:
        - name: logitgate-socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
