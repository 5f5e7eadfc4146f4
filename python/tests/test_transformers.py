"""The logits processor in the real `generate`, on a tiny model with random weights."""

import json

import jsonschema
import pytest
from harness import PAD, STOP, TICKET, WIDTH, decode, encode

import logitgate

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
LogitsProcessor = pytest.importorskip("logitgate.transformers").LogitsProcessor

DIGIT = {"enum": [1, 2, 3]}


@pytest.fixture(scope="module")
def language_model():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=WIDTH, n_embd=16, n_layer=1, n_head=1, bos_token_id=PAD, eos_token_id=STOP, pad_token_id=PAD
    )
    return transformers.GPT2LMHeadModel(config).eval()


@pytest.fixture
def generate(language_model):
    def generate(processor, prompts, **options):
        torch.manual_seed(0)
        ids = torch.tensor([encode(prompt) for prompt in prompts])
        options = {"max_new_tokens": 150, "attention_mask": torch.ones_like(ids)} | options
        return language_model.generate(ids, logits_processor=[processor], **options)[:, ids.shape[1] :].tolist()

    return generate


def compact(client, schema):
    return client.compile(schema, whitespace="compact")


@pytest.mark.parametrize("mode", ["sidecar", "engine"])
@pytest.mark.parametrize(
    "options",
    [{}, {"do_sample": True, "num_return_sequences": 3}, {"num_beams": 4, "num_return_sequences": 2}],
    ids=["greedy", "sampled", "beams"],
)
def test_each_prompt_follows_its_grammar(client, generate, mode, options):
    schemas = [TICKET, DIGIT]
    grammars = [compact(client, schema) for schema in schemas]
    with LogitsProcessor(client, grammars, num_beams=options.get("num_beams", 1), mode=mode) as processor:
        outputs = generate(processor, ["ab", "cd"], **options)
    for row, output in enumerate(outputs):
        jsonschema.validate(json.loads(decode(output)), schemas[row * 2 // len(outputs)])


def test_reuse(client, generate):
    with LogitsProcessor(client, compact(client, TICKET)) as processor:
        first = generate(processor, ["ab"])
        assert generate(processor, ["ab"]) == first
        generate(processor, ["ab"], max_new_tokens=3)
        for prompts in (["abxyz"], ["a", "b", "c"], ["ab" + decode(first[0]) + "more"]):
            for output in generate(processor, prompts):
                jsonschema.validate(json.loads(decode(output)), TICKET)


def test_unannounced_beams_are_refused(client, generate):
    with LogitsProcessor(client, compact(client, TICKET)) as processor:
        with pytest.raises((ValueError, logitgate.RowError)):
            generate(processor, ["ab"], num_beams=2)
        jsonschema.validate(json.loads(decode(generate(processor, ["ab"])[0])), TICKET)


def test_going_back_is_refused_until_a_reset(client):
    with LogitsProcessor(client, compact(client, TICKET)) as processor:
        for text in ("a", "a{", 'a{"'):
            processor(torch.tensor([encode(text)]), torch.zeros(1, WIDTH))
        with pytest.raises(ValueError, match="assisted"):
            processor(torch.tensor([encode("a{")]), torch.zeros(1, WIDTH))
        processor.reset()
        assert processor(torch.tensor([encode("a{")]), torch.zeros(1, WIDTH))[0, ord("{")] == 0


def test_a_conflict_with_another_processor_is_an_error(client, generate):
    with LogitsProcessor(client, compact(client, DIGIT)) as processor, pytest.raises(logitgate.RowError) as caught:
        generate(processor, ["ab"], suppress_tokens=encode("123"))
    assert caught.value.code == "no_token_left"


def test_a_lost_sidecar_fails_one_call(own_sidecar, model, generate):
    with logitgate.Client(own_sidecar.address) as client, LogitsProcessor(client, compact(client, DIGIT)) as processor:
        first = generate(processor, ["ab"])
        own_sidecar.restart(model)
        with pytest.raises(logitgate.UnavailableError):
            generate(processor, ["ab"])
        assert generate(processor, ["ab"]) == first


@pytest.mark.parametrize(
    "options", [{"do_sample": True}, {"num_beams": 3, "num_return_sequences": 2}], ids=["sampled", "beams"]
)
def test_outputs_end_valid_within_max_new_tokens(client, generate, options):
    schema = {"type": "object", "properties": {"a": {"type": "string", "minLength": 9}}, "required": ["a"]}
    beams = options.get("num_beams", 1)
    with LogitsProcessor(client, client.compile(schema), num_beams=beams, max_new_tokens=18) as processor:
        outputs = generate(processor, ["ab"], max_new_tokens=18, **options)
        assert processor.last_step.force_closed.any()
    for output in outputs:
        jsonschema.validate(json.loads(decode(output)), schema)


@pytest.mark.parametrize("mode", ["sidecar", "engine"])
def test_another_models_logits_are_refused(client, mode):
    processor = LogitsProcessor(client, client.compile(DIGIT), mode=mode)
    with processor, pytest.raises(logitgate.VocabularyMismatchError, match="151936 logits are too wide"):
        processor(torch.tensor([encode("a")]), torch.zeros(1, 151936))
