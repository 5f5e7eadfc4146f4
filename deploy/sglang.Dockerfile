# SGLang with the logitgate plugin, which does nothing until LOGITGATE_ADDRESS is set. Build it from the repository's root.

ARG SGLANG_IMAGE=lmsysorg/sglang:v1.0.1
FROM $SGLANG_IMAGE
COPY python logitgate-source
RUN python3 -m pip install --no-cache-dir ./logitgate-source
