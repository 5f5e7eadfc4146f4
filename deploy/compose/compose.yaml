# The gateway, vLLM on one GPU, and the sidecar. See docs/guides/deployment.md.
name: logitgate

x-container: &container
  # One user, because the sidecar and the engine share a socket and a cache.
  user: "65532:65532"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  sidecar:
    <<: *container
    image: logitgate:local
    build: ../..
    command:
      - serve
      - --device=cpu
      - --listen=unix:///run/logitgate/logitgate.sock
      - --metrics-listen=:7401
    # A new volume takes its owner from the first image that mounts it. Only for that is the engine's cache mounted here.
    volumes: ["socket:/run/logitgate", "cache:/cache"]
    ports: ["127.0.0.1:7401:7401"]
    mem_limit: 2g
    healthcheck:
      test: [CMD, logitgate, doctor, "--address=unix:///run/logitgate/logitgate.sock"]
      interval: 10s
      start_period: 1m
    stop_grace_period: 15s

  # It publishes no port, so that clients go through the gateway.
  vllm:
    <<: *container
    image: logitgate-vllm:local
    build: {context: ../.., dockerfile: deploy/vllm.Dockerfile}
    entrypoint: [vllm, serve]
    command: ${MODEL:-HuggingFaceTB/SmolLM2-135M-Instruct} ${ENGINE_ARGS:-}
    environment:
      LOGITGATE_ADDRESS: unix:///run/logitgate/logitgate.sock
      HF_HOME: /cache/huggingface
      HF_TOKEN:
      # The image does not know the user, and PyTorch asks for its name and home.
      USER: vllm
      HOME: /cache
    volumes: ["socket:/run/logitgate", "cache:/cache"]
    # Kernels are compiled and loaded there.
    tmpfs: ["/tmp:exec"]
    shm_size: 2g
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8000/health"]
      interval: 10s
      start_period: 30m
    depends_on:
      sidecar: {condition: service_healthy}

  gateway:
    <<: *container
    image: logitgate:local
    # The sidecar's build makes it.
    pull_policy: never
    command:
      - gateway
      - --backend=http://vllm:8000
      - --listen=:8080
      - --metrics-listen=:7402
      - --policy=/etc/logitgate/policy.yaml
      - --sidecar=unix:///run/logitgate/logitgate.sock
    volumes:
      - socket:/run/logitgate
      - type: bind
        source: ${POLICY:-./policy.yaml}
        target: /etc/logitgate/policy.yaml
        read_only: true
        bind: {create_host_path: false}
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:7402:7402"]
    mem_limit: 1g
    stop_grace_period: 30s
    depends_on:
      vllm: {condition: service_healthy}

volumes:
  socket:
  cache:
