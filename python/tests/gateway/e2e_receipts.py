"""Overruled arguments and the way out of an enum, with a real `vllm serve`. Name this file to run it."""

import json

import openai
import pytest
from gateways import MODEL, engine_and_sidecar, quiet_gateway


@pytest.fixture(scope="module")
def backend(binary):
    with engine_and_sidecar(binary) as addresses:
        yield addresses


@pytest.fixture(scope="module", params=["grammar", "two-pass"])
def client(request, binary, backend):
    url, sidecar = backend
    with quiet_gateway(binary, url, "--joint", request.param, "--sidecar", sidecar) as client:
        yield client


def report_of(client, prompt, stream, **options):
    """Returns the gateway's report, of a response or of an error."""
    messages = [{"role": "user", "content": prompt}]
    try:
        response = client.chat.completions.create(
            model=MODEL, messages=messages, temperature=0, max_tokens=80, stream=stream, **options
        )
        return (list(response)[-1] if stream else response).logitgate
    except openai.APIError as error:
        return error.body["logitgate"]


def query(**properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return [{"type": "function", "function": {"name": "query", "description": "Reads rows.", "parameters": parameters}}]


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_number_is_retried(client, stream):
    tools = query(table={"type": "string"}, limit={"type": "integer", "maximum": 1000})
    report = report_of(client, "Get me 5000 rows from the orders table.", stream, tools=tools)
    assert report["retries"][0]["overruled"] == [{"tool": "query", "pointer": "/limit"}], json.dumps(report)


def test_a_cut_list_is_retried(client):
    tools = query(ids={"type": "array", "items": {"type": "integer"}, "maxItems": 2})
    report = report_of(client, "Read the rows with the ids 4, 8, 15 and 16.", False, tools=tools)
    assert report["retries"][0]["overruled"] == [{"tool": "query", "pointer": "/ids"}], json.dumps(report)


@pytest.mark.parametrize("stream", [False, True])
def test_a_missing_member_is_an_abstention_with_the_models_word(client, stream):
    schema = {"type": "object", "properties": {"language": {"enum": ["sql", "rust"]}}, "required": ["language"]}
    report = report_of(
        client,
        "Name the language of this code: def add(a, b): return a + b",
        stream,
        response_format={"type": "json_schema", "json_schema": {"name": "code", "schema": schema}},
        extra_body={"logitgate": {"none_of_these": {"schema": ["/language"]}}},
    )
    assert (report["outcome"], report["failures"][0]["word"].lower()) == ("abstained", "python")
