import numpy as np
import pytest

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
PROMPT = list(b'Answer with JSON. How warm is it in "Kristiansand"?')


def test_a_value_is_copied_from_the_prompt(client, stream):
    row = stream.start(client.compile(SCHEMA), prompt=np.array(PROMPT))
    stream.masks([row], tokens=[list(b'{"city": "')])
    step = stream.masks([row], tokens=[list(b"Kri")], propose=8)
    assert step.proposals == {0: list(b"stiansan")}
    assert len(step.bitmask()) == 1
    assert stream.length(row) == len(b'{"city": "Kri')


def test_the_array_of_a_prompt_may_be_reused(client, stream):
    array = np.array(PROMPT)
    row = stream.start(client.compile(SCHEMA), prompt=array)
    array[:] = list(bytes(PROMPT).replace(b"Kristiansand", b"Kringlebotnn"))
    assert stream.masks([row], tokens=[list(b'{"city": "Kri')], propose=3).proposals == {0: list(b"sti")}


def test_a_fork_copies_from_its_parents_prompt(client, stream):
    parent = stream.start(client.compile(SCHEMA), prompt=PROMPT)
    step = stream.masks([stream.fork(parent)], tokens=[list(b'{"city": "Kri')], propose=3)
    assert step.proposals == {0: list(b"sti")}


def test_proposals_as_drafts_have_the_masks_that_drafts_have(client, stream):
    grammar = client.compile(SCHEMA)
    rows = [stream.start(grammar, prompt=PROMPT), stream.start(None), stream.start(grammar, prompt=PROMPT)]
    step = stream.masks(
        rows, tokens=[list(b'{"c'), [], list(b'{"city": "Kri')], propose=[3, 3, 2], draft_proposals=True
    )
    assert step.proposals == {0: list(b"ity"), 2: list(b"st")}
    assert step.accepted_drafts.tolist() == [3, 0, 2]
    masks = step.bitmask()
    assert np.array_equal(masks, stream.masks(rows, drafts=[list(b"ity"), [], list(b"st")]).bitmask())


@pytest.mark.parametrize("propose", [-1, 33, [1, 1]])
def test_a_wrong_count_is_refused(client, stream, propose):
    with pytest.raises(ValueError, match="propose"):
        stream.masks([stream.start(client.compile(SCHEMA))], propose=propose)
