"""A whole `sglang serve` on the CPU, with a small real model. `make test-sglang` names this file."""

import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import openai
import pytest
from harness import Sidecar
from servers import running

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FLAGS = (
    "--device cpu --attention-backend torch_native --dtype float32 --max-total-tokens 4096 --context-length 1024 "
    "--disable-decode-cuda-graph --disable-prefill-cuda-graph --skip-server-warmup --tool-call-parser qwen"
)
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 20}, "country": {"type": "string", "maxLength": 20}},
    "required": ["city", "country"],
}
AS_CITY = {"type": "json_schema", "json_schema": {"name": "city", "schema": CITY}}


@pytest.fixture(scope="module")
def sidecar(binary, model):
    """It starts with another vocabulary, so the engine must supply its own."""
    with Sidecar(binary, model) as sidecar:
        yield sidecar


@pytest.fixture(scope="module")
def server(sidecar, tmp_path_factory):
    # Without a GPU, SGLang's wheel imports this kernel of vLLM's, and then uses plain PyTorch in its place.
    kernels = tmp_path_factory.mktemp("kernels")
    (kernels / "vllm").mkdir()
    (kernels / "vllm/_custom_ops.py").write_text("rotary_embedding = None\n")
    path = os.pathsep.join(filter(None, [str(kernels), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"LOGITGATE_ADDRESS": sidecar.address, "PYTHONPATH": path, "TORCHDYNAMO_DISABLE": "1"}
    with running(
        [Path(sys.executable).with_name("sglang"), "serve", "--model-path", MODEL, *FLAGS.split()], env
    ) as client:
        yield client


def chat(server, prompt, **options):
    messages, options = [{"role": "user", "content": prompt}], {"max_tokens": 60, "temperature": 0} | options
    reply = server.chat.completions.create(model=MODEL, messages=messages, **options)
    if options.get("stream"):
        return reply
    print(reply.choices[0].model_dump_json(exclude_none=True))
    return reply.choices[0]


def test_the_server_names_its_backend(server):
    info = server.get(str(server.base_url.join("/server_info")), cast_to=object)
    assert info["logitgate"]["masks"] == "masks resident on cpu"


def test_every_kind_at_once(server):
    question = "What is the capital of France?"
    tools = [{"type": "function", "function": {"name": "visit", "parameters": CITY, "strict": True}}]
    requests = [
        {"response_format": AS_CITY},
        {"extra_body": {"regex": r"The capital of France is [A-Z][a-z]+\."}},
        {"extra_body": {"ebnf": 'root ::= "Lyon" | "Paris"'}},
        {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False},
        {"max_tokens": 10},
    ]
    with ThreadPoolExecutor() as pool:
        city, sentence, choice, call, free = pool.map(lambda options: chat(server, question, **options), requests)
    jsonschema.validate(json.loads(city.message.content), CITY)
    assert sentence.message.content == "The capital of France is Paris."
    assert choice.message.content == "Paris"
    jsonschema.validate(json.loads(call.message.tool_calls[0].function.arguments), CITY)
    assert "Paris" in free.message.content


def test_a_budget_closes_the_output_and_says_so(server):
    budget = {"custom_params": {"logitgate_budget": 1}}
    choice = chat(server, "Name a large city.", response_format=AS_CITY, max_tokens=12, extra_body=budget)
    jsonschema.validate(json.loads(choice.message.content), CITY)
    assert (choice.finish_reason, choice.matched_stop) == ("stop", "force_closed")


def test_a_refusal_is_a_400(server):
    with pytest.raises(openai.BadRequestError, match="logitgate: refused: malformed"):
        chat(server, "Hello", extra_body={"regex": "("})


def test_a_restart_goes_unnoticed_and_an_outage_is_a_503(server, sidecar, model):
    counting = {"regex": "([0-9], ){8}end"}
    pieces = []
    for chunk in chat(server, "Count.", extra_body=counting, stream=True):
        pieces += [choice.delta.content or "" for choice in chunk.choices]
        if len(pieces) == 3:
            sidecar.restart(model)
    assert re.fullmatch(counting["regex"], "".join(pieces))

    sidecar._stop()
    for constraint in (counting, {"regex": "new"}):
        with pytest.raises(openai.InternalServerError, match="logitgate: unavailable") as failure:
            chat(server, "Count.", extra_body=constraint)
        assert failure.value.status_code == 503
    assert chat(server, "Hello", max_tokens=2).message.content
