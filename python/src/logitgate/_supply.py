"""The choice between a sidecar's default vocabulary and the one that a client brings."""

from ._errors import RequestError, VocabularyMismatchError
from ._transport import Channel
from ._vocabulary import Tokenizer, Vocabulary, fingerprint
from .v1 import logitgate_pb2 as pb


def choose_vocabulary(channel: Channel, tokenizer: Tokenizer | None, vocabulary: Vocabulary | None) -> pb.InfoResponse:
    """Settles which vocabulary a channel's calls are about, and returns its description.

    That of --tokenizer is preferred where it will do, since clients that bring none warm its cache.
    """
    default = channel.info()
    takes_others = default.limits.max_vocabularies > 0 and not default.remote
    # Any other default is another client's, with that one's stops, and lasts only until a second comes.
    is_fixed = default.is_own or not default.vocabularies

    if tokenizer is not None:
        if not (is_fixed and _has_names(default, tokenizer)):
            vocabulary = Vocabulary.of(tokenizer)
        elif takes_others and hasattr(tokenizer, "decode"):
            # It is the same model, whose files have told the sidecar what a tokenizer does not know.
            vocabulary = Vocabulary.of(
                tokenizer, stop_tokens=default.stop_tokens, logits_width=default.max_logits_width
            )
    if vocabulary is None or (is_fixed and vocabulary._is_served_by(default)):
        return default
    if takes_others or vocabulary.name in default.vocabularies:
        return _supply(channel, vocabulary)
    if vocabulary._has_tokens_of(default):
        return default
    raise VocabularyMismatchError(
        f"the sidecar at {channel.address} serves another vocabulary than this tokenizer has, and takes one only over "
        "its Unix socket: use that, or start it with the same model's --tokenizer"
    )


def _has_names(info: pb.InfoResponse, tokenizer: Tokenizer) -> bool:
    if not info.vocabulary_fingerprint or not hasattr(tokenizer, "get_vocab"):
        return False
    return fingerprint(tokenizer) == info.vocabulary_fingerprint


def _supply(channel: Channel, vocabulary: Vocabulary) -> pb.InfoResponse:
    channel.vocabulary = vocabulary
    try:
        return channel.info()
    except RequestError as error:
        if error.code != "invalid_argument":
            raise
        message = f"the sidecar at {channel.address} refuses the vocabulary: {error.message}"
        raise VocabularyMismatchError(message) from None
