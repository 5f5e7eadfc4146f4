import pickle

import pydantic
import pytest
from harness import WIDTH, allowed, encode, random_logits

import logitgate
from logitgate import GBNF, Choice, Lark, Regex, StructuralTag, Think, Tools


class Place(pydantic.BaseModel):
    city: str


TOOLS = [{"type": "function", "function": {"name": "find", "parameters": Place}}]
CALL = '<tool_call>\n{"name": "find", "arguments": {"city": "Oslo"}}\n</tool_call>'


@pytest.mark.parametrize(
    ("spec", "valid", "invalid"),
    [
        (Regex(r"[a-c]+\d"), "abc1", "abd"),
        (Regex(""), "", "a"),
        (Choice(["é", "no"]), "é", "yes"),
        (GBNF('root ::= "(" root ")" | "x"'), "((x))", "(x))"),
        (Lark('start: "a"+'), "aa", "b"),
        (StructuralTag({"type": "structural_tag", "format": {"type": "const_string", "value": "a"}}), "a", "b"),
        (Tools(TOOLS, format="hermes", response_schema=Place), CALL, "free text"),
        (Tools(TOOLS, format="hermes", response_schema='{"type": "integer"}', tool_choice="none"), "7", CALL),
    ],
)
def test_every_kind(client, stream, spec, valid, invalid):
    grammar = client.compile(spec)
    step = stream.masks([stream.start(grammar), stream.start(grammar)], tokens=[encode(valid), encode(invalid)])
    assert step.complete[0]
    assert {row: error.code for row, error in step.errors.items()} == {1: "token_not_allowed"}


def test_refusals(client, stream):
    with pytest.raises(logitgate.CompileError, match="line 2, column 7") as caught:
        client.compile(GBNF("root ::= a\na ::= b"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.line, error.column) == (2, 7)
    for spec in ("?", "type: string", Choice([])):
        with pytest.raises(logitgate.CompileError):
            client.compile(spec)
    with pytest.raises(TypeError, match="list of texts"):
        Choice("yes")
    with pytest.raises(logitgate.DeviceError, match="--device"):
        stream.buffer(1, WIDTH, gpu=0)


def test_reasoning_follows_the_prompt_and_the_budget(client, stream):
    grammar = client.compile(Choice(["yes"]), think=Think(start="<t>", end="</t>", max_tokens=2))
    rows = [stream.start(grammar, prompt=encode(prompt)) for prompt in ("", "a" * 99 + "<t>\n", "<t></t>")]
    rows.append(stream.fork(rows[1]))
    undecided, reasoning, answering, fork = allowed(stream.masks(rows))
    assert (undecided, answering, fork) == (set(b"<y"), set(b"y"), reasoning)
    assert ord("x") in reasoning
    assert allowed(stream.masks([rows[1]], tokens=[encode("hm")])) == [set(b"<")]


def test_the_prompt_survives_a_restart(own_sidecar, model):
    with logitgate.Client(own_sidecar.address) as client:
        grammar = client.compile(Choice(["yes"]), think=Think(start="<t>", end="</t>"))
        own_sidecar.restart(model)
        with client.stream() as stream:
            row = stream.start(grammar, prompt=encode("<t>"))
            assert stream.masks([row], tokens=[encode("hm</t>yes")]).complete[0]


def test_forced_continuations(client, stream):
    grammar = client.compile(Regex("[ab]=x;[0-9]"))
    rows = [stream.start(grammar) for _ in range(3)]
    step = stream.sample(rows, random_logits(3), forced=[True, False, True])
    assert {row: forced.text for row, forced in step.forced.items()} == {0: b"=x;", 2: b"=x;"}
    step = stream.masks(rows, tokens=[encode("=x;"), encode("="), step.forced[2].tokens], forced=True)
    assert {row: forced.text for row, forced in step.forced.items()} == {1: b"x;", 2: b"=x;"}
    assert stream.masks(rows).forced == {}
