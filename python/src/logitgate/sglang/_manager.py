"""The scheduler's process: the hooks in SGLang's manager of grammars."""

import dataclasses
import importlib.metadata
from pathlib import Path
from typing import Any, NamedTuple

from sglang.srt.constrained.base_grammar_backend import GRAMMAR_BACKEND_REGISTRY, register_grammar_backend
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
from sglang.srt.environ import envs
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_parallel, get_serving, get_spec

from .. import _tracing
from .._engine import options
from .._engine.constraint import Failure
from .._engine.options import Options
from .._engine.plan import choose_alarm, slot_count
from .._engine.planner import Planner
from .._engine.sidecar import Settings, Sidecar, log, log_failure
from .._errors import Error
from .._vocabulary import Vocabulary
from .._width import check_logits_width
from . import _budget, _choice, _selftest
from ._backend import Backend
from ._grammar import inner_grammar
from ._ranks import Ranks
from ._release import SGLANG
from ._specs import FIELDS, Source
from ._stepper import Stepper
from ._tables import table_for

# This bounds the table, which is made after SGLang has sized its cache. A larger batch takes several steps.
_MAX_POSITIONS = 4096
# Under a lower count of blanks in a row, JSON gets single spaces, as it does in a structural tag.
_FLEXIBLE_BLANKS = 128


class _Facts(NamedTuple):
    """What the first rank learns from the sidecar."""

    vocabulary_size: int
    stops: frozenset[int]
    drops_space: bool
    positions: int
    slots: int


class _State:
    """What the plugin keeps on the manager. Making it checks that the engine and the sidecar fit."""

    def __init__(self, scheduler: Any) -> None:
        self.settings = Settings.from_environment()
        _check_set_up(scheduler, self.settings)
        self.width: int = scheduler.model_config.vocab_size
        self.is_prefill_node = scheduler.disaggregation_mode.value == "prefill"
        self.sidecar: Sidecar | None = None
        across = scheduler.attn_cp_group if get_parallel().attn_dp_enabled and get_parallel().attn_cp_size > 1 else None
        self.ranks = Ranks([scheduler.dp_tp_group, across])
        facts = self.ranks.decide(lambda: self._connect(scheduler))
        self.stops = frozenset(stop for stop in facts.stops if stop < self.width)
        # After reasoning, the grammar's first token is not the output's.
        self._may_drop_space = facts.drops_space and not get_serving().reasoning_parser

        planner = None
        if self.sidecar is not None:
            alarm = choose_alarm(getattr(scheduler.tokenizer, "all_special_ids", ()), facts.stops, self.width)
            planner = Planner(self.sidecar, facts.slots, alarm, measures=False)
        table, self.path = table_for(scheduler.device, facts.vocabulary_size, facts.slots, facts.positions, self.width)
        self.stepper = Stepper(self.ranks, planner, table, facts.positions, self.width)

    def _connect(self, scheduler: Any) -> _Facts:
        stops = scheduler.model_config.hf_eos_token_id or ()
        template = _chat_template(scheduler.server_args.chat_template)
        vocabulary = Vocabulary.of(
            scheduler.tokenizer, stop_tokens=stops, chat_template=template, logits_width=self.width
        )
        self.sidecar = Sidecar(self.settings, vocabulary)
        client = self.sidecar.client()
        check_logits_width(self.width, client._info)
        info = client.info
        if info.drops_leading_space and envs.SGLANG_RUST_SERVER.get():
            raise Error("logitgate needs SGLang's own detokenizer for a SentencePiece model: unset SGLANG_RUST_SERVER")
        self.sidecar.wait_until_warm()

        limits, nodes = client._info.limits, get_spec().speculative_num_draft_tokens or 1
        # The paths of a tree repeat the nodes that they share.
        wanted = min(2 * nodes * scheduler.max_running_requests, _MAX_POSITIONS)
        positions = min(max(wanted, 64, nodes), limits.max_batch, limits.max_slots)
        if nodes > positions:
            raise Error(
                f"a step of logitgate has at most {positions} positions: start the sidecar with --max-batch {nodes}"
            )
        slots = slot_count(positions, limits)
        return _Facts(info.vocabulary_size, frozenset(info.stop_tokens), info.drops_leading_space, positions, slots)

    def options_of(self, request: Any) -> Options:
        """Reads the request's custom_params beside the server's flags, or raises ValueError."""
        params, serving = request.sampling_params, get_serving()
        is_json = params.json_schema is not None
        blanks = serving.constrained_json_max_whitespace_cnt
        compact = serving.constrained_json_disable_any_whitespace or blanks == 0
        given = options.read(params.custom_params or {}, compact=is_json and compact)
        if is_json and blanks is not None and 0 < blanks < _FLEXIBLE_BLANKS:
            given.compile.setdefault("whitespace", "spaced")
        if given.needs_receipt:
            raise ValueError("SGLang gives no receipts")
        # A prefill node draws one token, and is not told the limit. For n > 1, SGLang first sends a copy of the request
        # that draws none, to cache the prompt.
        writes_output = not self.is_prefill_node and params.max_new_tokens != 0
        return dataclasses.replace(
            given, budget=given.budget and writes_output, drops_space=given.drops_space and self._may_drop_space
        )

    def stops_of(self, request: Any) -> frozenset[int]:
        params = request.sampling_params
        own = () if params.ignore_eos else params.stop_token_ids or ()
        stops = self.stops.union(stop for stop in (*(request.eos_token_ids or ()), *own) if 0 <= stop < self.width)
        return self.stops if stops == self.stops else stops  # every token is looked up, and one set stays in the cache


def _chat_template(flag: str | None) -> str | None:
    """Returns the template that replaces the tokenizer's. SGLang loads it only in the process that writes prompts."""
    return Path(flag).read_text() if flag and flag.endswith(".jinja") else None


def _check_set_up(scheduler: Any, settings: Settings) -> None:
    other = "or choose another --grammar-backend"
    if get_serving().skip_tokenizer_init:
        raise Error(f"logitgate needs the model's tokenizer: leave out --skip-tokenizer-init, {other}")
    if scheduler.dllm_config is not None:
        raise Error("logitgate needs a left-to-right model: choose another --grammar-backend")
    if get_parallel().pp_size > 1:
        raise Error(f"only the last stage of a pipeline would learn of a failure in logitgate: use --tp-size, {other}")
    if settings.mode != "engine":
        raise Error("SGLang masks its own logits: unset LOGITGATE_MODE")
    if settings.proposals:
        raise Error("logitgate proposes no drafts to SGLang: unset LOGITGATE_PROPOSALS")


def init(original: Any, self: Any, scheduler: Any) -> None:
    self.logitgate = None
    if not _choice.is_ours(scheduler.server_args):
        original(self, scheduler)
        log.info("logitgate stands aside for --grammar-backend %s", scheduler.server_args.grammar_backend)
        return

    state = _State(scheduler)
    backend = _with_reasoning(Backend(state.sidecar, state.stepper), scheduler)
    register_grammar_backend(_choice.RUNS_AS, lambda *_: backend)
    try:
        original(self, scheduler)
    finally:
        del GRAMMAR_BACKEND_REGISTRY[_choice.RUNS_AS]
    if self.grammar_backend is not backend:
        raise SGLANG.unsupported("it has chosen another grammar backend")
    self.logitgate = state
    _selftest.run(self)

    # SGLang serves this at /server_info.
    facts = {"version": importlib.metadata.version("logitgate"), "masks": state.path}
    get_init_info = scheduler.get_init_info
    scheduler.get_init_info = lambda: get_init_info() | {"logitgate": facts}
    if not SGLANG.is_tested():
        log.info("logitgate has not been tested with SGLang %s, which passes its self-test", SGLANG.version)
    log.info("logitgate serves constrained requests from %s, with %s", state.settings.address, state.path)


def _with_reasoning(backend: Backend, scheduler: Any) -> Any:
    """SGLang wraps only its own backends. Without this, a reasoning model would be masked from its first token."""
    serving, tokenizer = get_serving(), scheduler.tokenizer
    if not (serving.reasoning_parser and scheduler.model_config.think_end_ids):
        return backend
    parser = ReasoningParser(model_type=serving.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer)
    return ReasonerGrammarBackend(backend, parser, tokenizer, enable_strict_thinking=serving.enable_strict_thinking)


def process_request(original: Any, self: Any, req: Any) -> Any:
    """Lends the request a `Source` in place of its constraint's text, while SGLang makes a key of it."""
    state: _State | None = self.logitgate
    params = req.sampling_params
    name = next((name for name in FIELDS if getattr(params, name) is not None), None)
    if state is None or name is None:
        return original(self, req)
    try:
        given = state.options_of(req)
    except ValueError as error:
        _refuse(req, error)
        return False

    text = getattr(params, name)
    setattr(params, name, Source(text, req.rid, given, state.stops_of(req)))
    try:
        return original(self, req)
    finally:
        setattr(params, name, text)


def admit(original: Any, self: Any, req: Any) -> None:
    """SGLang calls this once a request has its grammar, at the same point on every rank."""
    original(self, req)
    grammar = inner_grammar(req.grammar)
    if grammar is None:
        return
    state: _State = self.logitgate
    budget = None
    if grammar.compiled.source.options.budget:
        needed = state.ranks.decide(lambda: grammar.compiled.needed)
        try:
            budget = _budget.budget_for(req, needed)
        except ValueError as error:
            _refuse(req, error)
            return
        if req.grammar is not grammar:
            _budget.charge_reasoning(req.grammar, grammar, budget)
    with _tracing.about(req.rid):
        grammar.begin(req, state.stops_of(req), budget)


def _refuse(request: Any, error: ValueError) -> None:
    log_failure(request.rid, error)
    request.set_finish_with_abort(Failure.of(error).spelled())
