import json
import pickle
from typing import Literal

import pydantic
import pytest
from harness import SIZE, STOP, TICKET, Tokenizer, encode, write_tokenizer

import logitgate


def accepts(client, grammar, text):
    with client.stream() as stream:
        return bool(stream.masks([stream.start(grammar)], tokens=[encode(text)]).complete[0])


def test_info_and_fingerprint(sidecar, monkeypatch):
    monkeypatch.setenv("LOGITGATE_ADDRESS", sidecar.address)
    with logitgate.Client(tokenizer=Tokenizer()) as client:
        assert (client.info.vocabulary_size, client.info.stop_tokens, client.info.device) == (SIZE, (STOP,), "cpu")
        assert client.info.fingerprint == logitgate.fingerprint(Tokenizer())


def test_another_vocabulary_is_refused(sidecar):
    class Swapped(Tokenizer):
        def get_vocab(self):
            return super().get_vocab() | {"a": ord("b"), "b": ord("a")}

    with pytest.raises(logitgate.VocabularyMismatchError, match="--tokenizer"):
        logitgate.Client(sidecar.address, tokenizer=Swapped())


def test_another_vocabulary_after_a_restart_is_refused(own_sidecar, tmp_path):
    path = write_tokenizer(tmp_path) / "tokenizer.json"
    path.write_text(path.read_text().replace('"green"', '"blue"'))
    with logitgate.Client(own_sidecar.address) as client:
        own_sidecar.restart(tmp_path)
        with pytest.raises(logitgate.VocabularyMismatchError):
            client.stream()


def test_no_sidecar(tmp_path, monkeypatch):
    with pytest.raises(logitgate.UnavailableError, match=r"absent\.sock"):
        logitgate.Client(f"unix://{tmp_path}/absent.sock", timeout=0.1)
    monkeypatch.delenv("LOGITGATE_ADDRESS", raising=False)
    with pytest.raises(ValueError, match="LOGITGATE_ADDRESS"):
        logitgate.Client()


def test_dict_and_text_give_one_grammar(client):
    assert client.compile(TICKET).id == client.compile(json.dumps(TICKET, indent=2), pin=True).id
    assert client.compile(TICKET).id != client.compile(True).id


def test_pydantic_model(client):
    class Pet(pydantic.BaseModel):
        kind: Literal["cat", "dog"]
        age: int = pydantic.Field(ge=0, le=30)

    class Owner(pydantic.BaseModel):
        pets: list[Pet]

    grammar = client.compile(Owner)
    assert accepts(client, grammar, Owner(pets=[Pet(kind="cat", age=3)]).model_dump_json())
    assert not accepts(client, grammar, '{"pets":[{"kind":"cat","age":31}]}')


@pytest.mark.parametrize(
    ("options", "text", "by_default"),
    [
        ({"closed_objects": False}, '{"a":1,"c":1}', False),
        ({"whitespace": "compact"}, '{"a": 1}', True),
        ({"whitespace": "spaced"}, '{"a":1}', True),
    ],
)
def test_options(client, options, text, by_default):
    schema = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}
    assert accepts(client, client.compile(schema), text) == by_default
    assert accepts(client, client.compile(schema, **options), text) != by_default


@pytest.mark.parametrize(
    ("order", "late_optional", "late_required"),
    [("declared", False, False), ("loose", True, False), ("any", True, True)],
)
def test_orders(client, order, late_optional, late_required):
    grammar = client.compile({"properties": {"a": {}, "b": {}, "c": {}}, "required": ["b", "c"]}, order=order)
    assert accepts(client, grammar, '{"b":1,"c":1,"a":1}') == late_optional
    assert accepts(client, grammar, '{"c":1,"b":1}') == late_required


def test_notes(client):
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "definitions": {"n": {"type": "integer"}},
        "properties": {"a": {"$ref": "#/definitions/n", "minimum": 3}},
    }
    [note] = client.compile(schema).notes
    assert note.pointer.startswith("/properties/a")
    assert "$ref" in note.message


@pytest.mark.parametrize(
    ("schema", "cause", "pointer"),
    [
        ("{", "malformed", ""),
        ({"properties": {"a": {"minimum": "x"}}}, "malformed", "/properties/a/minimum"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "unsatisfiable", ""),
    ],
)
def test_refusals(client, schema, cause, pointer):
    with pytest.raises(logitgate.CompileError) as caught:
        client.compile(schema)
    # Engines pass errors between processes.
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.cause, error.pointer) == (cause, pointer)
    assert error.message in str(error)


def test_wrong_arguments(client):
    with pytest.raises(TypeError, match="Pydantic"):
        client.compile([1])
    with pytest.raises(ValueError, match="declared, loose, any"):
        client.compile(TICKET, order="sorted")
    with pytest.raises(ValueError, match="timeout"):
        client.stream(timeout=0)
