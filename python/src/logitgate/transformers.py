"""Constrained generation with Hugging Face transformers."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import numpy.typing as npt
import torch
import transformers

from ._client import Client
from ._errors import RowError
from ._generate import Generation, apply_bitmask, generate
from ._grammar import Grammar
from ._results import Step
from ._spec import Regex
from ._stream import Stream
from .v1.receipt_pb2 import Receipt, ReceiptOptions

__all__ = ["Generation", "LogitsProcessor", "generate"]


class LogitsProcessor(transformers.LogitsProcessor):  # type: ignore[misc]
    """Makes `model.generate` follow a grammar, or one grammar for each prompt, where None leaves a prompt free.

    Pass the `num_beams` that `generate` gets, and as `stop_tokens` any `eos_token_id` that is not the model's own.
    In the mode "sidecar" the sidecar masks the logits, on their device. In the mode "engine" it only sends masks.
    Pass `max_new_tokens` too, and each output ends valid within it. `last_step.force_closed` tells where that bound.
    With `receipt`, `receipts` tells where the grammar overruled the model. Abstaining raises a RowError.
    A SentencePiece tokenizer drops the first token's space if it decodes the new tokens alone, and keeps it if they
    follow the prompt, as in a `pipeline`. Tell which with `drop_leading_space`. By default the text is valid either
    way, since no output begins with a space that could matter.
    Any fault raises an exception from `generate`. The processor serves one call of `generate` after another.
    """

    def __init__(
        self,
        client: Client,
        grammar: Grammar | Sequence[Grammar | None],
        *,
        num_beams: int = 1,
        stop_tokens: Iterable[int] = (),
        max_new_tokens: int | None = None,
        receipt: ReceiptOptions | None = None,
        mode: Literal["sidecar", "engine"] = "sidecar",
        drop_leading_space: bool | None = None,
    ) -> None:
        if mode not in ("sidecar", "engine"):
            raise ValueError(f"mode is {mode!r}, not one of sidecar, engine")
        if receipt is not None and (mode != "sidecar" or num_beams != 1):
            raise ValueError("a receipt needs the mode sidecar, and no beam search")
        self._receipt = receipt
        self._grammars = list(grammar) if isinstance(grammar, Sequence) else [grammar]
        self._client = client
        self._num_beams = num_beams
        self._stop_tokens = tuple(stop_tokens)
        self._max_new_tokens = max_new_tokens
        self._mode = mode
        self._drop_leading_space = drop_leading_space
        self._stream: Stream | None = None
        self._sequences: list[int] = []
        self._prompt_length = 0
        self._seen = np.zeros((0, 0), np.int64)
        self._finished = np.zeros(0, bool)
        self._dead = np.zeros(0, bool)
        self.last_step: Step | None = None
        """The sidecar's answer for the latest token."""

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        ids = input_ids.cpu().numpy().copy()
        if self._stream is None or self._stream.closed:
            self._stream = self._client.stream()
            self._sequences = []
            self.reset()
        try:
            return self._constrain(self._stream, ids, scores)
        except BaseException:
            self.reset()
            raise

    def receipts(self, output_ids: torch.Tensor | None = None) -> list[Receipt | None]:
        """Returns the receipt of each row of the last generation, or None for a row without a grammar.

        `output_ids` are the sequences that `generate` returned, whose last tokens the processor has not seen.
        Leave them out if it raised.
        """
        if self._receipt is None or self._stream is None:
            raise ValueError("there are no receipts: give the processor `receipt`, and generate first")
        if output_ids is not None and len(output_ids) != len(self._sequences):
            raise ValueError(f"output_ids has {len(output_ids)} rows, and the generation had {len(self._sequences)}")
        stops = {*self._client.info.stop_tokens, *self._stop_tokens}
        receipts: list[Receipt | None] = []
        for row, sequence in enumerate(self._sequences):
            if self._grammar_of(row, len(self._sequences)) is None:
                receipts.append(None)
            elif output_ids is None:
                receipts.append(self._stream.receipt(sequence))
            else:
                tokens = output_ids[row, self._prompt_length :].tolist()
                end = next((i + 1 for i, token in enumerate(tokens) if token in stops), None)
                receipts.append(self._stream.receipt(sequence, keep=0, tokens=tokens[:end]))
        return receipts

    def reset(self) -> None:
        """Takes the next input as a new prompt, even if it looks like more of the last generation."""
        self._seen = np.zeros((0, 0), np.int64)

    def close(self) -> None:
        """Ends the processor's stream."""
        if self._stream is not None:
            self._stream.close()

    def __enter__(self) -> "LogitsProcessor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _constrain(self, stream: Stream, ids: npt.NDArray[np.int64], scores: torch.Tensor) -> torch.Tensor:
        parents = self._parents(ids)
        if parents is None:
            self._begin(stream, ids)
            tokens = None
        else:
            self._reorder(stream, parents)
            # What follows a stop token is padding.
            ended = self._finished | self._dead
            tokens = [[] if skip else [token] for token, skip in zip(ids[:, -1].tolist(), ended, strict=True)]
        self._seen = ids

        if self._mode == "sidecar":
            scores = scores.clone()  # generate may return the original as the raw logits
            step = stream.mask(self._sequences, scores, tokens=tokens)
        else:
            step = stream.masks(self._sequences, tokens=tokens)
            bitmask = step.bitmask(np.empty((len(ids), (scores.shape[1] + 31) // 32), np.int32))
            scores = apply_bitmask(bitmask, scores)
        if parents is None and self._drop_leading_space is None and self._client.info.drops_leading_space:
            self._forbid_leading_space(ids, scores)
        self.last_step = step
        self._finished = step.finished
        return self._judge(step, scores)

    def _forbid_leading_space(self, ids: npt.NDArray[np.int64], scores: torch.Tensor) -> None:
        """Leaves only the first tokens whose text is the same, however the caller decodes them."""
        rows = [row for row in range(len(scores)) if _minds_a_space(self._grammar_of(row, len(scores)))]
        if not rows:
            return
        with self._client.stream() as stream:
            sequences = [
                stream.start(self._client.compile(Regex("(?s) .*"))),
                stream.start(self._client.compile(Regex("(?s).*")), drop_leading_space=True),
            ]
            for row in rows:
                grammar = self._grammar_of(row, len(scores))
                sequences.append(stream.start(grammar, prompt=ids[row], drop_leading_space=True))
            step = stream.masks(sequences)
            step.raise_for_errors()
            bitmask = step.bitmask(np.empty((len(sequences), (scores.shape[1] + 31) // 32), np.int32))
        spaced, droppable, valid_without_space = bitmask[:1], bitmask[1:2], bitmask[2:]

        # If " yes" may come first and "yes" may not, forbidding the space would take an answer from the model.
        lost = apply_bitmask(spaced & droppable & ~valid_without_space, scores[rows])
        unspaced = apply_bitmask(~spaced, scores[rows])
        if (_has_token(lost) | (_has_token(scores[rows]) & ~_has_token(unspaced))).any():
            raise ValueError(
                "the output may begin with a space that matters, which this tokenizer may drop: pass drop_leading_space"
                "=True if you decode the new tokens alone, or False if you decode them after the prompt"
            )
        scores[rows] = unspaced

    def _grammar_of(self, row: int, rows: int) -> Grammar | None:
        return self._grammars[row * len(self._grammars) // rows]

    def _parents(self, ids: npt.NDArray[np.int64]) -> list[int] | None:
        """Returns the row of the last input that each row extends, or None for a new prompt."""
        seen, length = self._seen, ids.shape[1]
        if len(ids) != len(seen) or not self._prompt_length < length <= seen.shape[1] + 1:
            return None
        if length <= seen.shape[1]:
            if np.array_equal(ids[:, :-1], seen[:, : length - 1]):
                raise ValueError(
                    "the input goes back into the last output: assisted generation is not supported, "
                    "and if this is a new prompt, call reset() first"
                )
            return None
        if np.array_equal(ids[:, :-1], seen):
            return list(range(len(ids)))

        beams = self._num_beams
        row_of = {(row // beams, tokens.tobytes()): row for row, tokens in enumerate(seen)}
        parents = [row_of.get((row // beams, tokens.tobytes()), -1) for row, tokens in enumerate(ids[:, :-1])]
        if -1 not in parents:
            return parents
        if {tokens.tobytes() for tokens in ids[:, :-1]} <= {tokens.tobytes() for tokens in seen}:
            raise ValueError("generate reorders its rows: give the processor the same num_beams")
        return None

    def _begin(self, stream: Stream, ids: npt.NDArray[np.int64]) -> None:
        rows, grammars = len(ids), len(self._grammars)
        if grammars * self._num_beams < 1 or rows % (grammars * self._num_beams):
            raise ValueError(f"{rows} rows do not divide among {grammars} grammars with {self._num_beams} beams each")
        stream.release(*self._sequences)
        self._sequences = []
        for row in range(rows):
            grammar = self._grammar_of(row, rows)
            budget, receipt = (None, None) if grammar is None else (self._max_new_tokens, self._receipt)
            self._sequences.append(
                stream.start(
                    grammar,
                    stop_tokens=self._stop_tokens,
                    prompt=ids[row],
                    max_tokens=budget,
                    receipt=receipt,
                    drop_leading_space=bool(self._drop_leading_space),
                )
            )
        self._prompt_length = ids.shape[1]
        self._dead = np.zeros(rows, bool)

    def _reorder(self, stream: Stream, parents: list[int]) -> None:
        old = self._sequences
        self._sequences = [
            old[row] if parent == row else stream.fork(old[parent]) for row, parent in enumerate(parents)
        ]
        stream.release(*set(old).difference(self._sequences))
        self._finished, self._dead = self._finished[parents], self._dead[parents]

    def _judge(self, step: Step, scores: torch.Tensor) -> torch.Tensor:
        """Raises unless every prompt can go on. Beam search fills its spare beams with forbidden tokens."""
        for row, error in step.errors.items():
            if self._num_beams == 1 or error.code != "token_not_allowed":
                raise RowError(error.code, f"row {row}: {error.message}")
            self._dead[row] = True
        if self._dead.any():
            scores[torch.from_numpy(self._dead)] = -torch.inf
        stuck = scores.amax(dim=1).isneginf().view(-1, self._num_beams).all(dim=1)
        if stuck.any():
            row = int(stuck.nonzero()[0]) * self._num_beams
            raise RowError("no_token_left", f"row {row}: other processors forbid every token that the grammar allows")
        return scores


def _minds_a_space(grammar: Grammar | None) -> bool:
    """A JSON document and a reply with tools stay valid without their first space."""
    return grammar is not None and grammar._request.spec.WhichOneof("kind") not in ("json_schema", "tools")


def _has_token(scores: torch.Tensor) -> torch.Tensor:
    return scores.amax(dim=1).isfinite()
