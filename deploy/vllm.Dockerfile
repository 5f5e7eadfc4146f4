# vLLM with the logitgate plugin, which does nothing until LOGITGATE_ADDRESS is set. Build it from the repository's root.

# docs/results.md lists the releases that the plugin is tested with.
ARG VLLM_IMAGE=vllm/vllm-openai:v0.36.0
FROM $VLLM_IMAGE
COPY python logitgate-source
RUN python3 -m pip install --no-cache-dir ./logitgate-source
