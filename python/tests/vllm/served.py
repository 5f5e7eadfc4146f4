"""Runs whichever `vllm serve` the environment provides, or that in $VLLM, with a small real model."""

import os
import re

from servers import running

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOOL_MODEL = os.environ.get("LOGITGATE_TEST_MODEL", "ibm-granite/granite-4.0-350m")
"""Any model that writes Hermes-style calls. The template of the smaller one ignores tools."""
# Most CPUs are several times slower in bfloat16.
FLAGS = (
    "--enforce-eager --dtype float32 --max-model-len 2048 --max-num-seqs 64 "
    "--enable-auto-tool-choice --tool-call-parser hermes"
)


def serve(*flags, model=MODEL, **settings):
    """Yields an OpenAI client of a new engine, whose environment has `settings`."""
    command = [os.environ.get("VLLM", "vllm"), "serve", model, *FLAGS.split(), *flags]
    return running(command, {"VLLM_NO_USAGE_STATS": "1", "VLLM_CPU_KVCACHE_SPACE": "2", **os.environ, **settings})


def forward_passes(client):
    """Returns how many of the engine's steps have given a token."""
    metrics = client.get(str(client.base_url.join("/metrics")), cast_to=str)
    return round(sum(map(float, re.findall(r"^vllm:iteration_tokens_total_count\S* (\S+)$", metrics, re.MULTILINE))))


def chat(client, prompt, schema=None, model=MODEL, **options):
    if schema is not None:
        options["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    messages = [{"role": "user", "content": prompt}]
    return client.chat.completions.create(model=model, messages=messages, **{"max_tokens": 200, "seed": 0} | options)
