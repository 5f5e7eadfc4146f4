import json

import jsonschema
import numpy as np
import pytest
from harness import PAD, PIECES, SIZE, STOP, TICKET, WIDTH, allowed, decode, encode, random_logits, token, unpack

import logitgate
from logitgate import Sampling

BOOLEAN_STARTS = {ord("t"), ord("f"), token("true"), token("false")}


@pytest.fixture
def boolean(client):
    return client.compile({"type": "boolean"}, whitespace="compact")


def test_advance_roll_back_and_finish(stream, boolean):
    s = stream.start(boolean)
    assert allowed(stream.masks([s])) == [BOOLEAN_STARTS]
    assert allowed(stream.masks([s], tokens=[encode("tr")])) == [{ord("u")}]
    step = stream.masks([s], keep=0, tokens=np.array([token("false")]))
    assert (allowed(step), step.complete[0], step.finished[0]) == ([{STOP}], True, False)
    assert stream.masks([s], tokens=[STOP]).finished[0]
    assert stream.length(s) == 2


def test_extra_stop_tokens(stream, boolean):
    assert allowed(stream.masks([stream.start(boolean, stop_tokens=[PAD])], tokens=[token("true")])) == [{STOP, PAD}]


def test_a_failed_row_spares_the_others_and_can_be_sent_again(stream, boolean):
    rows = [stream.start(boolean) for _ in range(2)]
    step = stream.masks(rows, tokens=encode("xt"))
    assert allowed(step) == [set(), {ord("r")}]
    assert {row: error.code for row, error in step.errors.items()} == {0: "token_not_allowed"}
    with pytest.raises(logitgate.RowError, match="row 0"):
        step.raise_for_errors()
    assert allowed(stream.masks(rows, tokens=encode("fr"))) == [{ord("a")}, {ord("u")}]


def test_drafts(stream, boolean):
    rows = [stream.start(boolean) for _ in range(2)]
    step = stream.masks(rows, drafts=[encode("tx"), []])
    assert allowed(step) == [BOOLEAN_STARTS, {ord("r")}, {ord("r")}, BOOLEAN_STARTS]
    assert step.accepted_drafts.tolist() == [1, 0]
    assert step.allows([ord("t"), ord("x"), -1, 10 * SIZE]).tolist() == [True, False, False, False]
    assert stream.length(rows[0]) == 0


def test_a_fork_is_its_parent_at_the_time_of_the_call(stream, boolean):
    parent = stream.start(boolean)
    unsent = stream.fork(parent)
    stream.masks([parent], tokens=[ord("t")])
    idle = stream.fork(parent)
    stream.masks([parent], keep=0, tokens=[ord("f")])
    orphan = stream.fork(stream.fork(parent))
    stream.release(parent)
    assert allowed(stream.masks([unsent, idle, orphan])) == [BOOLEAN_STARTS, {ord("r")}, {ord("a")}]
    with pytest.raises(ValueError, match="released"):
        stream.masks([parent])


def test_the_slot_table_agrees_with_masking_in_place(client, stream):
    # More distinct masks than the table has slots: dense and sparse ones, and some that are nearly alike.
    words = [piece.decode() for piece in PIECES[-1200:]]
    schemas = [{"enum": [word]} for word in words] + [{"type": "string", "maxLength": n} for n in range(8)]
    grammars = [client.compile(schema) for schema in [*schemas, {"type": "string"}]]
    order = np.random.default_rng(1).permutation(2 * len(grammars)) % len(grammars)
    out = np.full((400, (WIDTH + 31) // 32), -1, np.int32)
    for batch in np.split(order, [3, *range(100, 2200, 100)]):
        rows = [stream.start(grammars[index]) for index in batch]
        logits = random_logits(len(rows))
        stream.mask(rows, logits, tokens=[ord('"')] * len(rows)).raise_for_errors()
        assert np.array_equal(unpack(stream.masks(rows).bitmask(out))[:, :WIDTH], np.isfinite(logits))
        stream.release(*rows)


def test_stale_masks_and_unfit_outputs_are_refused(stream, boolean):
    rows = [stream.start(boolean)]
    masks = stream.masks(rows)
    with pytest.raises(ValueError, match="int32"):
        masks.bitmask(np.empty((1, 2), np.int32))
    stream.masks(rows)
    with pytest.raises(ValueError, match="later step"):
        masks.bitmask()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_mask_changes_only_forbidden_logits_of_the_named_rows(stream, boolean, dtype):
    logits = random_logits(6).astype(dtype)[::2]
    expected = logits.copy()
    expected[2, [t for t in range(WIDTH) if t not in BOOLEAN_STARTS]] = -np.inf
    expected[0, SIZE:] = -np.inf
    stream.mask([stream.start(boolean), stream.start(None)], logits, logit_rows=[2, 0])
    assert np.array_equal(logits, expected)


@pytest.mark.parametrize("logit_rows", [[40, 7], [8, 7]])
def test_only_the_rows_of_a_step_are_copied(stream, boolean, logit_rows):
    logits = random_logits(64)
    expected = logits.copy()
    expected[logit_rows[0], [t for t in range(WIDTH) if t not in BOOLEAN_STARTS]] = -np.inf
    expected[logit_rows[1], SIZE:] = -np.inf
    rows = [stream.start(grammar, sampling=Sampling(temperature=0)) for grammar in (boolean, None)]
    tokens = stream.sample(rows, logits, logit_rows=logit_rows).tokens
    assert tokens.tolist() == expected[logit_rows].argmax(axis=1).tolist()
    stream.mask(rows, logits, keep=0, logit_rows=logit_rows)
    assert np.array_equal(logits, expected)
    assert stream._exchange.shape == (2, WIDTH)

    with pytest.raises(logitgate.RequestError, match="twice"):
        stream.mask(rows, logits, logit_rows=[3, 3])
    with pytest.raises(ValueError, match="names row -1"):
        stream.mask(rows, logits, logit_rows=[3, -1])
    assert len(stream.sample([], logits, logit_rows=[]).tokens) == 0
    assert np.array_equal(logits, expected)


def test_a_buffer_is_masked_where_it_lies(client, stream, boolean):
    buffer = stream.buffer(2, WIDTH)
    buffer.numpy()[:] = 1
    stream.mask([stream.start(boolean)], buffer)
    assert np.isfinite(buffer.numpy()).sum(axis=1).tolist() == [len(BOOLEAN_STARTS), WIDTH]
    with client.stream() as other, pytest.raises(ValueError, match="another stream"):
        other.mask([other.start(boolean)], buffer)


def test_sampled_outputs_are_valid_and_repeatable(client, stream):
    grammar = client.compile(TICKET, whitespace="compact")
    rows = [stream.start(grammar, sampling=Sampling(seed=seed % 8)) for seed in range(16)]
    steps = [stream.sample(rows, np.repeat(random_logits(1, seed), len(rows), axis=0)) for seed in range(120)]
    assert steps[-1].finished.all()
    texts = [decode(tokens) for tokens in np.stack([step.tokens for step in steps], axis=1)]
    for text in texts:
        jsonschema.validate(json.loads(text), TICKET)
    assert texts[:8] == texts[8:]
    assert len(set(texts)) > 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"top_k": -1}, "abc"),
        ({"temperature": 0}, "a"),
        ({"top_k": 2}, "ab"),
        ({"top_p": 0.7}, "ab"),
        ({"min_p": 0.8}, "a"),
        ({"temperature": 0, "logit_bias": {ord("c"): 5}}, "c"),
        ({"temperature": 0, "repetition_penalty": 3, "prompt_tokens": encode("b")}, "c"),
        ({"temperature": 0, "presence_penalty": 1}, "b"),
        ({"temperature": 0, "frequency_penalty": 1}, "b"),
    ],
)
def test_sampling_options(stream, options, expected):
    logits = np.full((100, WIDTH), -np.inf, np.float32)
    logits[:, encode("abc")] = np.log([0.5, 0.3, 0.2])
    rows = [stream.start(None, sampling=Sampling(seed=seed, **options)) for seed in range(100)]
    assert set(stream.sample(rows, logits, tokens=encode("a" * 100)).tokens) == set(encode(expected))


def test_reports(stream, boolean):
    logits = np.full((2, WIDTH), -np.inf, np.float32)
    logits[:, encode("xtf")] = np.log([0.6, 0.3, 0.1])
    sampling = Sampling(temperature=0, logprobs=2, report_blocked=True)
    [(position, report)] = stream.sample(
        [stream.start(boolean), stream.start(boolean, sampling=sampling)], logits
    ).reports.items()
    assert (position, report.blocked_token, list(report.top_logprobs)) == (1, ord("x"), encode("tf"))
    measured = [report.removed_mass, *np.exp([report.blocked_logprob, report.logprob, report.top_logprobs[ord("f")]])]
    assert measured == pytest.approx([0.6, 0.6, 0.75, 0.25], rel=1e-3)


def test_bad_logits_fail_their_rows(stream, boolean):
    logits = np.zeros((3, WIDTH), np.float32)
    logits[0], logits[1] = np.nan, -np.inf
    rows = [stream.start(boolean) for _ in range(3)]
    step = stream.sample(rows, logits, tokens=encode("ttt"))
    assert [error.code for error in step.errors.values()] == ["bad_logits", "no_token_left"]
    assert step.tokens.tolist() == [-1, -1, ord("r")]
    assert stream.sample(rows[:2], random_logits(2), tokens=encode("tt")).tokens.tolist() == encode("rr")


def test_bad_arguments_leave_the_stream_usable(stream, boolean):
    rows = [stream.start(boolean)]
    with pytest.raises(ValueError, match="2 entries for 1"):
        stream.masks(rows, tokens=[1, 2])
    with pytest.raises(ValueError, match="shape"):
        stream.mask(rows, random_logits(2))
    with pytest.raises(ValueError, match="names row 3"):
        stream.mask(rows, random_logits(3), logit_rows=[3])
    with pytest.raises(TypeError, match="float64"):
        stream.mask(rows, np.zeros((1, WIDTH)))
    with pytest.raises(TypeError, match="list"):
        stream.mask(rows, [[0.0] * WIDTH])
    with pytest.raises(logitgate.RequestError):
        stream.mask(rows, np.zeros((1, SIZE - 1), np.float32))
    with pytest.raises(TypeError, match="compile"):
        stream.start(TICKET)
    with pytest.raises(ValueError, match="top_p"):
        Sampling(top_p=0)
    step = stream.sample([stream.start(None, sampling=Sampling(temperature=-1))], random_logits(1))
    assert step.errors[0].code == "invalid_argument"
    assert allowed(stream.masks(rows)) == [BOOLEAN_STARTS]


def test_a_missing_shared_folder_is_named(sidecar, tmp_path):
    client = logitgate.Client(sidecar.address, shared_folder=tmp_path / "absent")
    with client, client.stream() as stream, pytest.raises(logitgate.DeviceError, match="absent"):
        stream.buffer(1, WIDTH)


@pytest.mark.parametrize("action", ["masks", "mask", "sample"])
def test_a_grammar_that_the_sidecar_lacks_is_compiled_again(own_sidecar, boolean, action):
    logits = random_logits(2)
    with logitgate.Client(own_sidecar.address) as client, client.stream() as stream:
        rows = [stream.start(None), stream.start(boolean)]
        step = getattr(stream, action)(rows, *([] if action == "masks" else [logits]), tokens=encode("tt"))
        assert not step.errors
        assert stream.length(rows[0]) == (2 if action == "sample" else 1)
        assert np.isfinite(logits[1, ord("r")])
        assert allowed(stream.masks(rows, keep=1))[1] == {ord("r")}


def test_a_timeout_discards_the_stream(own_sidecar, boolean):
    logits = random_logits(1)
    with logitgate.Client(own_sidecar.address) as client:
        stream = client.stream(timeout=2)
        rows = [stream.start(boolean)]
        stream.mask(rows, random_logits(1))
        own_sidecar.freeze()
        with pytest.raises(logitgate.StepTimeoutError):
            stream.mask(rows, logits)
        own_sidecar.thaw()
        assert stream.closed
        with pytest.raises(logitgate.UnavailableError, match="closed"):
            stream.masks(rows)
        with client.stream() as fresh:
            assert allowed(fresh.masks([fresh.start(boolean)])) == [BOOLEAN_STARTS]
    assert np.isfinite(logits).all()


def test_sequences_can_be_replayed_after_a_restart(own_sidecar, model, boolean):
    with logitgate.Client(own_sidecar.address) as client:
        stream = client.stream()
        rows = [stream.start(boolean)]
        stream.masks(rows, tokens=[encode("fa")])
        own_sidecar.restart(model)
        with pytest.raises(logitgate.UnavailableError):
            stream.masks(rows, tokens=encode("l"))
        with client.stream() as fresh:
            assert allowed(fresh.masks([fresh.start(boolean)], tokens=[encode("fal")])) == [{ord("s")}]
