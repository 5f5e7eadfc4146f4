"""Lists of tools compile in every format, and so do the structural tags that vLLM makes of them."""

import json

import pytest
from parsers import PARSERS, make_parser, request_for
from random_calls import FORMATS
from tool_lists import AWKWARD, corpus_lists, functions
from vllm.tool_parsers.tool_strict_level import ToolStrictLevel

from logitgate import StructuralTag, Tools
from logitgate.vllm._formats import read_spec

LISTS = {"awkward": AWKWARD} | corpus_lists()
READERS = {parser: name for name, parsers in PARSERS.items() for parser in parsers}


@pytest.mark.parametrize("name", FORMATS)
def test_every_list_compiles(awkward_client, name):
    for schemas in LISTS.values():
        awkward_client.compile(Tools(functions(schemas), format=name))


def tags(parser, schemas):
    """Yields the tags of each tool_choice, with and without reasoning and schemas."""
    named = {"type": "function", "function": {"name": next(reversed(schemas))}}
    for choice in ("auto", "required", named):
        request = request_for(schemas, tool_choice=choice)
        reader = make_parser(parser, READERS[parser], request)
        for level in (ToolStrictLevel.FUNCTION, ToolStrictLevel.PARAMETER):
            for reasoning in (False, True):
                if tag := reader.tool_parser.get_structural_tag(request, reasoning=reasoning, strict_level=level):
                    yield json.dumps(tag.model_dump())
        # Some parsers write their tag only here.
        reader.tool_strict_level = ToolStrictLevel.PARAMETER
        structured = reader.adjust_request(request).structured_outputs
        if structured and structured.structural_tag:
            yield structured.structural_tag


@pytest.mark.parametrize("parser", READERS)
def test_every_tag_compiles(awkward_client, parser):
    written = dict.fromkeys(tag for schemas in LISTS.values() for tag in tags(parser, schemas))
    if not written:
        pytest.skip("it writes no tag")
    for tag in written:
        awkward_client.compile(read_spec(tag) or StructuralTag(tag))  # the plugin, once loaded, writes specs too


def test_cohere_tags_take_a_call(awkward_client):
    """They are GBNF that xgrammar has printed."""
    [tag] = set(tags("cohere_command3", {"f": AWKWARD["patterns"]}))
    call = '{"tool_call_id": "0", "tool_name": "f", "parameters": {"code": "%s", "words": "a b"}}'
    with awkward_client.stream() as stream:
        for code, is_valid in [("12", True), ("x", False)]:
            sequence = stream.start(awkward_client.compile(StructuralTag(tag)))
            text = f"<|START_ACTION|>[{call % code}]<|END_ACTION|>"
            assert bool(stream.masks([sequence], tokens=[list(text.encode())]).errors) != is_valid
