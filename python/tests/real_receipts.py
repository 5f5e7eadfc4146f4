"""A receipt's figures against float64 sums over a real model's logits. Name this file to run it."""

import json
import re

import numpy as np
import pytest
import torch
import transformers
from harness import Sidecar

import logitgate
from logitgate.transformers import LogitsProcessor
from logitgate.v1 import receipt_pb2

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPTIONS = ['"billing"', '"bug"', '"refund"']
SCHEMA = {
    "type": "object",
    "properties": {"category": {"enum": [json.loads(option) for option in OPTIONS]}},
    "required": ["category"],
    "additionalProperties": False,
}
HEAD = '{"category": '
OUTPUTS = [HEAD + option + "}" for option in OPTIONS]
PROMPT = 'Classify this ticket as JSON with the key "category": My parcel is two weeks late.'

# The start of any JSON value, up to its end or the text's.
VALUE = re.compile(
    r"""
    \s*(?: "(?:[^"\\\x00-\x1f] | \\["\\/bfnrt] | \\u[0-9a-fA-F]{4})* (?:" | \\?\Z | \\u[0-9a-fA-F]{,3}\Z)
         | [-0-9][-+.eE0-9]* (?:[,\]} \t\r\n] | \Z)
         | [\[{] | true | false | null | (?:t|tr|tru|f|fa|fal|fals|n|nu|nul)\Z )
    """,
    re.VERBOSE,
)


@pytest.fixture(scope="module")
def generate(binary):
    torch.set_num_threads(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    inputs = tokenizer.apply_chat_template(
        [{"role": "user", "content": PROMPT}], add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    options = {"max_new_tokens": 30, "do_sample": False, "return_dict_in_generate": True, "output_logits": True}
    with Sidecar(binary, NAME) as sidecar, logitgate.Client(sidecar.address, tokenizer=tokenizer) as client:

        def generate(receipt):
            with LogitsProcessor(client, client.compile(SCHEMA, whitespace="spaced"), receipt=receipt) as processor:
                try:
                    output = model.generate(**inputs, logits_processor=[processor], **options)
                except logitgate.RowError as error:
                    return error, processor.receipts()[0]
                return output, processor.receipts(output.sequences)[0]

        generate.tokenizer, generate.stops = tokenizer, client.info.stop_tokens
        yield generate


def leads_to(text):
    return [i for i, output in enumerate(OUTPUTS) if output.startswith(text)]


def outside_enum(text):
    """Whether a text has the right head, then what would be a fine value but is no member."""
    value = VALUE.match(text, len(HEAD))
    return bool(text.startswith(HEAD) and not text[len(HEAD) :][:1].isspace() and value) and not any(
        option.startswith(value[0]) for option in OPTIONS
    )


def close_to(mass):
    return pytest.approx(mass, rel=1e-4, abs=1e-7)


def combine(masses):
    return 1 - np.prod(1 - np.array(masses))


def test_figures_match_float64(generate):
    output, receipt = generate(logitgate.ReceiptOptions(threshold=0.5))
    tokenizer = generate.tokenizer
    special = set(tokenizer.added_tokens_decoder)
    pieces = [None if token in special else tokenizer.decode([token]) for token in range(len(tokenizer))]
    tokens = output.sequences[0, -len(output.logits) :].tolist()
    assert (receipt.ending, receipt.tokens, receipt.unmeasured_tokens) == (receipt_pb2.ENDING_FINISHED, len(tokens), 0)

    text, structures, values, splits = "", [], [], {}
    for position, (token, logits, span) in enumerate(zip(tokens, output.logits, receipt.spans, strict=True)):
        p = logits[0, : len(pieces)].double().softmax(0).numpy()
        allowed = np.array([bool(piece and leads_to(text + piece)) for piece in pieces])
        allowed[list(generate.stops)] = text in OUTPUTS
        outside = np.array([bool(piece) and outside_enum(text + piece) for piece in pieces])
        for removed, blocked, masses in (
            (span.structure, ~allowed & ~outside, structures),
            (span.value, outside, values),
        ):
            masses.append(p[blocked].sum())
            assert removed.mass == close_to(masses[-1]), (position, text)
            if masses[-1] > 1e-7:
                assert removed.blocked_token == (p * blocked).argmax()
                assert removed.blocked_mass == close_to(p[blocked].max())
        if pieces[token] and leads_to(text + pieces[token]) != leads_to(text):
            branches = splits[position] = {}
            for other in np.flatnonzero(allowed):
                members = tuple(leads_to(text + pieces[other]))
                branches[members] = branches.get(members, 0) + p[other]
        assert span.text == (pieces[token] or "")
        text += span.text

    assert receipt.structure.mass == close_to(combine(structures))
    assert receipt.values.mass == close_to(combine(values))
    root, category = receipt.fields
    assert (root.path, category.path, HEAD + category.text + "}") == ("", "/category", text)
    assert category.enum.options == OPTIONS
    assert category.enum.outside_mass == close_to(combine(values))
    assert splits and [split.span for split in category.enum.splits] == list(splits)
    for split in category.enum.splits:
        assert {tuple(branch.options): branch.mass for branch in split.branches} == close_to(splits[split.span])
    assert category.flagged and not root.flagged


def test_a_missing_member_can_abstain(generate):
    error, receipt = generate(logitgate.ReceiptOptions(threshold=0.5, abstain=True))
    assert (error.code, receipt.ending) == ("abstained", receipt_pb2.ENDING_ABSTAINED)
    assert [field.path for field in receipt.fields if field.flagged] == ["/category"]
