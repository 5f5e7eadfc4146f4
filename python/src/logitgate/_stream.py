"""The stream of steps: one request for the whole batch, at each step of the engine."""

import bisect
import contextlib
import itertools
import weakref
from collections.abc import Iterable

import numpy as np

from . import _buffer, _sampling
from ._buffer import LogitsBuffer, Staged, Tensor
from ._errors import Error, UnavailableError
from ._grammar import Grammar
from ._lease import Lease
from ._results import Masks, Samples, Step
from ._sampling import Sampling
from ._sequences import Column, Rows, Sequences, Target, Tokens, as_list, chosen_rows, propose_counts
from ._slots import SlotTable
from ._transport import Channel, StepCall
from ._width import check_logits_width
from .v1 import logitgate_pb2 as pb
from .v1.receipt_pb2 import ENDING_FAILED, Receipt, ReceiptOptions, ReceiptQuery

# How many of a prompt's last tokens the sidecar reads.
_PROMPT_TAIL = 64


class Stream:
    """A set of sequences and the steps that advance them, made by `Client.stream`. One thread uses it at a time.

    The three steps, `sample`, `mask` and `masks`, have one row for each of `sequences`, and share these arguments:

    - `tokens` join the sequences first: one token for each row, or one list for each row.
    - `keep` rolls back before that, to this many tokens: one number, or one for each row.
    - `drafts` are looked ahead over and never join: one token or one list for each row. A row has one position for
      its next token and one after each draft, and positions are numbered through the batch.
    - `forced` asks for the result's `forced` continuations: one flag, or one for each row.
    - `may_wait` lets a row with costly masks come back as `waiting`, so that it does not hold up the others. Send it
      again in a later step, with the same `tokens`.

    A row that fails is in the result's `errors`, and the others go on. UnavailableError closes the stream.
    """

    def __init__(self, channel: Channel, info: pb.InfoResponse, call: StepCall, timeout: float) -> None:
        self._channel = channel
        self._info = info
        self._timeout = timeout
        self._call = call
        self._sequences = Sequences()
        self._table = SlotTable(info.vocabulary_size, info.limits.max_slots)
        self._buffer_ids = itertools.count(1)
        self._buffers: dict[int, LogitsBuffer] = {}
        self._exchange: LogitsBuffer | None = None
        self._lease = Lease(call)
        self._discard = weakref.finalize(self, call.abandon)

    def start(
        self,
        grammar: Grammar | None,
        *,
        sampling: Sampling | None = None,
        stop_tokens: Iterable[int] = (),
        prompt: Column = (),
        max_tokens: int | None = None,
        receipt: ReceiptOptions | None = None,
        drop_leading_space: bool = False,
    ) -> int:
        """Begins a sequence, unconstrained if `grammar` is None, and returns its id.

        A sequence holds generated tokens, never the prompt. `stop_tokens` end it besides the model's own.
        The last tokens of `prompt` tell a grammar with reasoning whether that has begun or ended, and proposals copy
        from it.
        With `max_tokens` the output ends valid within that many tokens, its stop token included.
        With `receipt` the sidecar records where the grammar overrules the model.
        Set `drop_leading_space` if the text will be `tokenizer.decode` of the output alone. If that drops a leading
        space, as SentencePiece does, the first token may have one, which is no part of the output.
        """
        if max_tokens is not None and not 0 < max_tokens < 2**32:
            raise ValueError(f"max_tokens is {max_tokens}, and must be above 0 and below 2**32")
        start = pb.Start(stop_tokens=as_list(stop_tokens), sampling=_sampling.encode(sampling), max_tokens=max_tokens)
        if receipt is not None:
            start.receipt.CopyFrom(receipt)
        start.prompt_tail.extend(as_list(prompt[-_PROMPT_TAIL:]))
        if grammar is None:
            start.unconstrained.SetInParent()
        elif isinstance(grammar, Grammar):
            start.grammar_id = grammar.id
            start.drop_leading_space = drop_leading_space
        else:
            raise TypeError(f"grammar is a {type(grammar).__name__}: pass the result of Client.compile")
        return self._sequences.start(start, grammar, prompt=prompt)

    def fork(self, sequence: int, *, sampling: Sampling | None = None) -> int:
        """Begins a copy of a sequence, and returns its id. Without `sampling` it has its parent's options."""
        return self._sequences.fork(sequence, _sampling.encode(sampling))

    def release(self, *sequences: int) -> None:
        """Forgets sequences."""
        for sequence in sequences:
            self._sequences.release(sequence)

    def release_group(self, group: int) -> None:
        """Forgets what an `aligned_group` has learned. Its running sequences go on with plain masking."""
        self._send(pb.StepRequest(release_groups=[group]))

    def length(self, sequence: int) -> int:
        """Returns the number of tokens in a sequence."""
        return self._sequences.lengths_of([sequence])[0]

    def receipt(self, sequence: int, *, tokens: Column = (), keep: int | None = None) -> Receipt:
        """Returns the receipt of a sequence that was started with `receipt`.

        `keep` and `tokens` first change the sequence as in a step, to add the last tokens that the caller drew.
        """
        [length] = self._sequences.lengths_of([sequence])
        self._announce(self._sequences.unsent_before(sequence))
        query = ReceiptQuery(sequence=sequence, tokens=as_list(tokens))
        if query.tokens or keep is not None:
            query.keep = length if keep is None else keep
        [receipt] = self._send(pb.StepRequest(receipts=[query])).receipts
        if not receipt.ending:
            raise ValueError(f"sequence {sequence} keeps no receipt")
        if query.HasField("keep") and receipt.ending != ENDING_FAILED:
            self._sequences.lengths[sequence] = query.keep + len(query.tokens)
        return receipt

    def sample(
        self,
        sequences: Column,
        logits: "Tensor | LogitsBuffer",
        *,
        tokens: "Tokens | None" = None,
        keep: "int | Column | None" = None,
        drafts: "Tokens | None" = None,
        forced: "bool | Column" = False,
        may_wait: bool = False,
        logit_rows: "Column | None" = None,
    ) -> Samples:
        """Draws an allowed token at each position. That of a row's first position joins its sequence.

        `logits` has a row for each position, unless `logit_rows` says which of its rows each position has.
        """
        rows = self._rows(sequences, keep, tokens, drafts, forced, may_wait)
        target, _ = self._hand_over(logits, rows, logit_rows, pb.ACTION_SAMPLE)
        return Samples(self._step(rows, target))

    def mask(
        self,
        sequences: Column,
        logits: "Tensor | LogitsBuffer",
        *,
        tokens: "Tokens | None" = None,
        keep: "int | Column | None" = None,
        drafts: "Tokens | None" = None,
        forced: "bool | Column" = False,
        may_wait: bool = False,
        logit_rows: "Column | None" = None,
    ) -> Step:
        """Sets the logit of every forbidden token to -inf, in place. `logit_rows` is as for `sample`."""
        rows = self._rows(sequences, keep, tokens, drafts, forced, may_wait)
        # An evicted grammar fails its row, and that would wipe the row's logits before we could try again.
        self._announce(self._sequences.unsent_grammars(rows), may_wait=may_wait)
        target, staged = self._hand_over(logits, rows, logit_rows, pb.ACTION_MASK)
        response = self._step(rows, target)
        if staged is not None:
            staged.copy_back()
        return Step(response)

    def masks(
        self,
        sequences: Column,
        *,
        tokens: "Tokens | None" = None,
        keep: "int | Column | None" = None,
        drafts: "Tokens | None" = None,
        forced: "bool | Column" = False,
        may_wait: bool = False,
        propose: "int | Column | None" = None,
        draft_proposals: bool = False,
        least_chance: float = 0.0,
    ) -> Masks:
        """Returns the mask of each position, for the caller to apply. It needs no shared memory or GPU.

        `propose` asks for the result's `proposals`: at most this many tokens, with one number or one for each row.
        With `draft_proposals` they count as their rows' drafts, so that the result has a mask after each. A proposal
        ends where its chance falls below `least_chance`, which by default grows with the number of rows.
        """
        rows = self._rows(sequences, keep, tokens, drafts, forced, may_wait)
        if propose is not None:
            rows.propose_counts = propose_counts(propose, len(rows.sequences))
            rows.draft_proposals = draft_proposals
            rows.least_chance = least_chance
        return self._masks(rows)

    def buffer(self, rows: int, width: int, dtype: str = "float32", *, gpu: int | None = None) -> LogitsBuffer:
        """Makes a buffer for a model to write its logits to, which spares steps a copy.

        `dtype` is "float32", "float16" or "bfloat16". `gpu` is the number that this process has for the sidecar's
        GPU. Without it the buffer is on the CPU, or on GPU 0 if the sidecar serves only that. The buffer lasts as
        long as the stream, and its content means nothing once the stream has timed out.
        """
        device = "cpu" if gpu is None and "cpu" in self._info.devices else f"cuda:{gpu or 0}"
        _buffer.check_device(device, self._info)
        check_logits_width(width, self._info)
        buffer = LogitsBuffer(next(self._buffer_ids), rows, width, dtype, device)
        buffer._share(self._info.shared_folder, self._lease, lambda b: self._send(pb.StepRequest(register_buffers=[b])))
        self._buffers[buffer._id] = buffer
        return buffer

    @property
    def closed(self) -> bool:
        """Whether the stream has ended, by `close` or by a fault."""
        return self._call.ended

    def close(self) -> None:
        """Ends the stream with its sequences, masks and buffers."""
        with contextlib.suppress(UnavailableError):
            self._call.finish()
        self._discard()
        if not self._call.abandoned:
            # The sidecar has let go, so GPU memory is free by the time that this returns.
            self._lease.wait(self._timeout)
        self._buffers.clear()
        self._exchange = None
        self._table = SlotTable(self._info.vocabulary_size, self._info.limits.max_slots)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _rows(
        self,
        sequences: Column,
        keep: "int | Column | None",
        tokens: "Tokens | None",
        drafts: "Tokens | None",
        forced: "bool | Column",
        may_wait: bool,
    ) -> Rows:
        if self._call.ended:
            raise UnavailableError("the stream is closed: open a new one")
        rows = self._sequences.rows(sequences, keep, tokens, drafts)
        rows.may_wait = may_wait
        if forced is not False:
            rows.forced_rows = chosen_rows("forced", forced, len(rows.sequences))
        if forks := self._sequences.unsent_forks(rows):
            self._announce(forks, may_wait=may_wait)
        return rows

    def _announce(self, sequences: list[int], *, may_wait: bool = False) -> None:
        """Starts sequences in a round trip of their own."""
        if sequences:
            rows = self._sequences.rows(sequences, None, None, None)
            rows.may_wait = may_wait
            self._masks(rows)

    def _masks(self, rows: Rows) -> Masks:
        target = {"action": pb.ACTION_MASKS_ONLY, "slot_count": self._table.reserve(rows.positions)}
        return Masks(self._step(rows, target), self._table, self._info)

    def _step(self, rows: Rows, target: Target) -> pb.StepResponse:
        response = self._attempt(rows, target)
        if response.row_errors and (evicted := self._sequences.evicted(rows, response)):
            for grammar in evicted:
                # If this fails, the rows of this grammar fail again, and the others go on.
                with contextlib.suppress(Error):
                    self._channel.compile(grammar._request, self._timeout)
            # A row says what its sequence is, so it does no harm to send the good ones twice.
            response = self._attempt(rows, target)
        return response

    def _attempt(self, rows: Rows, target: Target) -> pb.StepResponse:
        request = self._sequences.request(rows, target)
        response = self._send(request)
        self._sequences.record(rows, request, response)
        self._table.follow(response)
        return response

    def _send(self, request: pb.StepRequest) -> pb.StepResponse:
        try:
            return self._call.exchange(request)
        finally:
            if self._call.ended:
                self.close()

    def _hand_over(
        self, logits: "Tensor | LogitsBuffer", rows: Rows, logit_rows: "Column | None", action: pb.Action
    ) -> tuple[Target, Staged | None]:
        """Puts logits where the sidecar can reach them. Returns the request's fields for that, and any copy made."""
        buffer_rows = [] if logit_rows is None else as_list(logit_rows)
        if logit_rows is not None and len(buffer_rows) != rows.positions:
            raise ValueError(f"logit_rows has {len(buffer_rows)} entries for {rows.positions} positions")
        if isinstance(logits, LogitsBuffer):
            if self._buffers.get(logits._id) is not logits:
                raise ValueError("the buffer belongs to another stream")
            _buffer.synchronize(logits)
            return {"action": action, "buffer": logits._id, "buffer_rows": buffer_rows}, None

        if not hasattr(logits, "device") and not isinstance(logits, np.ndarray):
            raise TypeError(f"logits are a NumPy array or a PyTorch tensor, not {type(logits).__name__}")
        if logits.ndim != 2 or (logit_rows is None and len(logits) != rows.positions):
            raise ValueError(f"logits have the shape {tuple(logits.shape)}, for {rows.positions} positions")
        if max(buffer_rows, default=-1) >= len(logits):
            raise ValueError(f"logit_rows names row {max(buffer_rows)}, and logits have {len(logits)} rows")
        if min(buffer_rows, default=0) < 0:
            raise ValueError(f"logit_rows names row {min(buffer_rows)}")
        if not rows.positions:
            return {"action": action}, None

        used = range(len(logits)) if logit_rows is None else sorted(set(buffer_rows))
        exchange = self._exchange_for(logits, len(used))
        places = [bisect.bisect_left(used, row) for row in buffer_rows]
        return {"action": action, "buffer": exchange._id, "buffer_rows": places}, Staged(exchange, logits, used)

    def _exchange_for(self, logits: Tensor, rows: int) -> LogitsBuffer:
        """Returns the one buffer that tensors pass through, replacing it when so many of their rows no longer fit."""
        width, dtype, device = logits.shape[1], _buffer.dtype_of(logits), _buffer.device_of(logits)
        old = self._exchange
        if old and rows <= old.shape[0] and (width, dtype, device) == (old.shape[1], old.dtype, old.device):
            return old
        _buffer.check_device(device, self._info)
        if old:
            self._send(pb.StepRequest(release_buffers=[old._id]))
            self._lease.remove(old._memory)
            del self._buffers[old._id]
            self._exchange = old = None
        # A power of two, so that a growing batch seldom replaces it.
        capacity = 1 << (rows - 1).bit_length()
        self._exchange = self.buffer(capacity, width, dtype, gpu=None if device == "cpu" else _buffer.gpu_of(device))
        return self._exchange
