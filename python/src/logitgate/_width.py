"""Tells another model's logits by their width."""

from ._errors import VocabularyMismatchError
from .v1 import logitgate_pb2 as pb


def check_logits_width(width: int, info: pb.InfoResponse) -> None:
    """Raises VocabularyMismatchError if rows of `width` logits are wider than any padding explains."""
    if 0 < info.max_logits_width < width:
        raise VocabularyMismatchError(
            f"rows of {width} logits are too wide for the sidecar's vocabulary of {info.vocabulary_size} tokens: "
            "give the client this model's vocabulary with its logits_width, or the sidecar its name as --tokenizer"
        )
