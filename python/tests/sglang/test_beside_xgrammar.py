"""One seeded model under both backends. Where their languages are the same, so must be every row that it is given."""

import json

import pytest
import torch
from engine_cases import END_THINK, END_TOOL_CALL, GOOD, THINK, TOOL_CALL
from harness import STOP, TICKET, encode
from managed import Engine
from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend
from sglang.srt.parser import answer_frame
from sglang.srt.parser.reasoning_parser import Qwen3Detector
from sglang.srt.sampling.sampling_params import REQUEST_REASONING_IN_GRAMMAR_KEY


def tag(node):
    return {"structural_tag": json.dumps({"type": "structural_tag", "format": node})}


DIGITS = {"type": "regex", "pattern": "[0-9]{2,5}"}
CALL = tag({"type": "tag", "begin": "<tool_call>", "content": DIGITS, "end": "</tool_call>"})
END = {"type": "token", "token": END_THINK}
SPECS = [
    {"regex": "(w[0-9]{1,3} ){3}(red|green)"},
    {"grammar": 'root ::= "(" root ")" | "true"'},
    {"grammar": 'start: "a" /[0-9]{4}/'},
    CALL,
    None,
]


class Watched(Engine):
    """Keeps the allowed tokens of each row from which a token is drawn."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.rows = []

    def _best(self, mask, logits):
        best = super()._best(mask, logits)
        self._allowed = logits.isfinite()
        return best

    def sample(self, batch):
        runs = super().sample(batch)
        self.rows += self._allowed
        return runs

    def _accepted(self, tree, best):
        """xgrammar leaves the rows below a forbidden draft or a stop token free, and they are never used."""
        allowed, self._allowed = self._allowed[: self._nodes], self._allowed[self._nodes :]
        run, node = super()._accepted(tree, best), 0
        for depth, token in enumerate(run):
            self.rows.append(allowed[node])
            if token == STOP or depth == len(run) - 1:
                break
            node = next(n for n, draft in enumerate(tree.tokens) if draft == token and tree.depths[n] == depth + 1)
        return run


def play(model, add_requests, **options):
    """Returns the outputs, once both backends have given the same."""
    results = []
    for backend in ("xgrammar", None):
        engine = Watched(model, grammar_backend=backend, **options)
        inner = getattr(engine.manager.grammar_backend, "grammar_backend", engine.manager.grammar_backend)
        assert isinstance(inner, XGrammarGrammarBackend) == (backend == "xgrammar")
        requests = add_requests(engine)
        engine.run()
        results.append(([engine.outputs[request.rid] for request in requests], torch.stack(engine.rows)))
    (theirs, their_rows), (ours, our_rows) = results
    assert ours == theirs
    assert (our_rows != their_rows).nonzero().tolist() == []
    return ours


SHAPES = pytest.mark.parametrize(("drafts", "branches"), [(0, 1), (3, 1), (3, 3)])


@SHAPES
def test_masks(attached, chat_model, drafts, branches):
    def add_requests(engine):
        wishes = [[], encode("w1 w22 w333 red"), encode("(((true)))")]
        return [engine.add(spec, wish=wish, max_tokens=30) for spec in SPECS for wish in wishes]

    play(chat_model, add_requests, drafts=drafts, branches=branches)


@SHAPES
@pytest.mark.parametrize("is_strict", [False, True])
def test_reasoning(attached, chat_model, drafts, branches, is_strict, monkeypatch):
    monkeypatch.setenv("SGLANG_MAX_THINK_TOKENS", "6")

    def add_requests(engine):
        wishes = [
            [*encode("z" * n), end, *encode("12"), END_TOOL_CALL] for n in (0, 2, 9) for end in (END_THINK, TOOL_CALL)
        ]
        requests = [engine.add(spec, prompt=[THINK], wish=wish, max_tokens=30) for spec in SPECS for wish in wishes]
        for budget in (2, 5):  # the grammar forbids the end of reasoning at first
            custom = {REQUEST_REASONING_IN_GRAMMAR_KEY: True, "thinking_budget": budget}
            turn = tag({"type": "sequence", "elements": [{"type": "regex", "pattern": "z{4,9}"}, END, DIGITS]})
            requests.append(engine.add(turn, prompt=[THINK], wish=encode("z" * 9), extra_args=custom))
        return requests

    options = {"reasoning_parser": "qwen3", "enable_strict_thinking": is_strict}
    *_, short, long = play(chat_model, add_requests, drafts=drafts, branches=branches, **options)
    assert [short.index(END_THINK), long.index(END_THINK)] == ([4, 5] if is_strict else [9, 9])


@SHAPES
def test_a_model_that_may_skip_its_reasoning(attached, chat_model, drafts, branches, monkeypatch):
    monkeypatch.setattr(Qwen3Detector, "get_optional_think_start_token_id", lambda *_: THINK)

    def add_requests(engine):
        wishes = [[THINK, *encode("hm"), END_THINK, *encode("a1234")], encode("a1234")]
        return [engine.add(SPECS[2], prompt=[THINK], wish=wish) for wish in wishes]

    thought, direct = play(chat_model, add_requests, drafts=drafts, branches=branches, reasoning_parser="qwen3")
    assert (thought[0], direct) == (THINK, [*encode("a1234"), STOP])


@pytest.mark.parametrize("kind", range(4))
def test_an_answer_inside_a_models_frame(attached, chat_model, monkeypatch, kind):
    """Inkling's frame, with this vocabulary's markers for its own."""
    stand_ins = {"MESSAGE_MODEL": TOOL_CALL, "CONTENT_THINKING": THINK, "CONTENT_TEXT": END_TOOL_CALL}
    stand_ins["END_MESSAGE"] = END_THINK
    for name, token in stand_ins.items():
        monkeypatch.setitem(answer_frame.INKLING_SPECIAL_TOKEN_IDS, getattr(answer_frame, name), token)
    monkeypatch.setattr(answer_frame.InklingAnswerFrame, "framing_token_ids", lambda _: list(stand_ins.values()))
    monkeypatch.setattr(Qwen3Detector, "get_answer_frame", lambda _: answer_frame.InklingAnswerFrame())
    constraint, answer = [
        (SPECS[0], "w1 w2 w3 red"),
        (SPECS[1], "(true)"),
        (SPECS[2], "a1234"),
        ({"json": TICKET}, GOOD),
    ][kind]
    opening = [TOOL_CALL, THINK, *encode("hm"), END_THINK, TOOL_CALL, END_TOOL_CALL]
    turn = [*opening, *encode(answer), END_THINK, STOP]
    for backend in ("xgrammar", None):
        engine = Engine(chat_model, grammar_backend=backend, reasoning_parser="qwen3")
        right, wrong = engine.add(constraint, wish=turn), engine.add(constraint, wish=[*opening, *encode("prose")])
        engine.run()
        assert engine.outputs[right.rid] == turn
        assert engine.outputs[wrong.rid][len(opening)] != ord("p")
