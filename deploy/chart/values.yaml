# A Hugging Face model name, or a folder under /models if modelVolume is set.
model: HuggingFaceTB/SmolLM2-135M-Instruct
# Where it is not the model's own. The engine loads it, and gives the sidecar its vocabulary.
tokenizer: ""
replicas: 1

# Built from the Dockerfile. It runs the sidecar, the gateway and the warm-up Job.
image: logitgate:local
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# A volume source, such as {persistentVolumeClaim: {claimName: models}}, mounted read-only at /models.
modelVolume: {}
# A volume source for downloads and compiled kernels. If empty, each pod has its own for as long as it lives.
cacheVolume: {}
# A Secret whose key "token" is a Hugging Face token, for gated models. Only the engine gets it.
huggingFaceSecret: ""
# Variables for both the engine and the sidecar, such as HF_ENDPOINT or HTTPS_PROXY.
env: []

# Gives the sidecar the engine's GPU, so that it masks the logits itself. Needs vLLM, Kubernetes 1.34 and a DRA driver.
sharedGPU: false
gpuDeviceClass: gpu.nvidia.com

engine:
  # vllm or sglang.
  kind: vllm
  # Built from deploy/KIND.Dockerfile. If empty, logitgate-KIND:local.
  image: ""
  gpus: 1
  # The most drafts that the sidecar proposes for a constrained request in one forward pass, such as 8. Only for vLLM.
  proposals: 0
  args: []
  env: []
  resources:
    requests: {cpu: "2", memory: 8Gi}
  # The size of /dev/shm.
  sharedMemory: 2Gi
  # How long the engine may take to download and load the model.
  startupSeconds: 1800
  # How long running requests may go on once the pod is told to stop.
  drainSeconds: 60

sidecar:
  # More flags of `logitgate serve`. With --tokenizer, it gets the engine's cache and Hugging Face token.
  args: []
  # No CPU limit, because a throttled sidecar holds up the whole batch.
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2Gi}

warm:
  # File names and their text, pinned before the engine serves. Text, because Helm would sort a schema's keys.
  schemas: {}
  # Or a ConfigMap of your own with such files.
  configMap: ""
  # A pin serves only requests with the same options.
  order: loose
  objects: closed
  whitespace: flexible
  job:
    # After each install or upgrade, a Job warms every pod and fails unless each holds every schema.
    enabled: false
    # A Secret whose key "token" opens the sidecars' gRPC port. If empty, the chart makes one.
    tokenSecret: ""
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 512Mi}

gateway:
  # Puts the gateway behind the Service, and the engine on loopback.
  enabled: false
  # The text of a policy file.
  policy: ""
  # Routes on which tools and schemas that the gateway cannot check pass, such as /invocations. Elsewhere they are refused.
  uncheckedRoutes: []
  # The share of requests, from 0 to 1, that get receipts for the sidecar's metrics alone.
  receiptShare: 0
  # More flags of `logitgate gateway`.
  args: []
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

service:
  type: ClusterIP
  port: 80
  annotations: {}

networkPolicy:
  enabled: true
  # The peers that may call the model. An empty list means nobody.
  clients:
    - podSelector: {}
  # The peers that may read logitgate's metrics.
  monitors:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

monitoring:
  # These two need the Prometheus Operator, and the rules need the monitor.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's dashboard loader. One serves every release.
  dashboard: false
  # What your Prometheus selects monitors and rules by.
  labels: {}

# The least level that the sidecar and the gateway log: debug, info, warn or error.
logLevel: info

tracing:
  # An OpenTelemetry collector, such as http://collector:4318, for the spans of the gateway and the sidecar.
  endpoint: ""
  # Or grpc.
  protocol: http/protobuf
  # The share of requests that are traced, among those whose caller has not decided.
  sampleRatio: 1
  # More variables for both, such as OTEL_EXPORTER_OTLP_HEADERS from a Secret.
  env: []

# All containers have one user, because they share a socket and perhaps GPU memory.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

strategy: {}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
runtimeClassName: ""
priorityClassName: ""
serviceAccountName: ""
