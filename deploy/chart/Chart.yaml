apiVersion: v2
name: logitgate
description: vLLM or SGLang with logitgate as its sidecar, which makes the model's output follow a schema
type: application
version: 0.1.0
# For native sidecars and the preStop sleep. sharedGPU needs 1.34.
kubeVersion: ">=1.30.0-0"
