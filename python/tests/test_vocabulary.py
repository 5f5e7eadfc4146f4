"""A client supplies its vocabulary to a sidecar that was started without one."""

import pickle
from types import SimpleNamespace

import pytest
from harness import PAD, PIECES, SIZE, STOP, TICKET, Sidecar, Tokenizer, allowed, encode, free_address

import logitgate
from logitgate import Client, Regex, Vocabulary


class Decoding(Tokenizer):
    """The small vocabulary, as a slow tokenizer."""

    eos_token_id, all_special_ids = STOP, (STOP, PAD)

    def decode(self, tokens, skip_special_tokens):
        return b"".join(PIECES[token] for token in tokens).decode(errors="replace")


class Ranked:
    """A tokenizer around a tiktoken encoding, with no names for its tokens."""

    def __init__(self, pieces=PIECES):
        self.eos_token_id = len(pieces)
        self._pieces = pieces
        self.encoding = SimpleNamespace(
            _mergeable_ranks={piece: token for token, piece in enumerate(pieces)},
            _special_tokens={"<stop>": len(pieces), "<pad>": len(pieces) + 1},
        )

    def decode(self, tokens, skip_special_tokens):
        return b"".join(self._pieces[token] for token in tokens).decode(errors="replace")


REVERSED = PIECES[::-1]


@pytest.fixture
def bare(binary, transport):
    with Sidecar(binary, flags=transport) as sidecar:
        yield sidecar


def first_mask(client, grammar=None):
    with client.stream() as stream:
        return allowed(stream.masks([stream.start(grammar or client.compile(Regex("x")))]))[0]


@pytest.mark.parametrize("tokenizer", [Decoding(), Ranked()])
def test_it_gives_the_masks_of_the_tokenizers_file(bare, client, tokenizer):
    def masks(client):
        with client.stream() as stream:
            drafts = [encode('{"colour":"red","count":7,"note":"é"}')]
            return allowed(stream.masks([stream.start(client.compile(TICKET))], drafts=drafts))

    with Client(bare.address, tokenizer=tokenizer) as supplied:
        assert (supplied.info.vocabulary_size, supplied.info.stop_tokens) == (SIZE, (STOP,))
        assert masks(supplied) == masks(client)


def test_it_is_supplied_again_after_a_restart(bare):
    with Client(bare.address, tokenizer=Decoding()) as client:
        grammar = client.compile(Regex("y"))
        bare.restart()
        assert first_mask(client, grammar) == {ord("y")}
        bare.restart()
        assert client.compile(Regex("y")) == grammar


def test_it_is_supplied_again_after_an_eviction(binary):
    with (
        Sidecar(binary, flags=["--max-vocabularies", "1"]) as sidecar,
        Client(sidecar.address, tokenizer=Ranked()) as one,
        Client(sidecar.address, tokenizer=Ranked(REVERSED)) as other,
    ):
        for _ in range(2):
            assert one.compile(Regex("x")) and len(one._channel.info().vocabularies) == 1
            assert other.compile(Regex("x"))
        assert first_mask(other) == {REVERSED.index(b"x")}


def test_it_goes_beside_the_sidecars_own_unless_that_has_its_tokens(own_sidecar):
    for same in Tokenizer(), Decoding(), Ranked():
        with Client(own_sidecar.address, tokenizer=same) as client:
            assert len(client._channel.info().vocabularies) == 1
    with Client(own_sidecar.address, tokenizer=Ranked(REVERSED)) as other, Client(own_sidecar.address) as default:
        assert first_mask(other) == {REVERSED.index(b"x")}
        assert first_mask(default) == {ord("x")}


@pytest.mark.parametrize("more", [{}, {"stop_tokens": PAD}, {"chat_template": "{{ 1 }}"}, {"logits_width": 9000}])
def test_the_sidecars_own_must_lack_nothing(own_sidecar, more):
    with Client(own_sidecar.address, vocabulary=Vocabulary.of(Decoding(), **more)) as client:
        assert client._info.is_own == (not more)


@pytest.mark.parametrize("whole", [False, True], ids=["tokenizer", "vocabulary"])
def test_a_token_that_only_the_tokenizer_knows_as_special_is_no_text(own_sidecar, whole):
    tokenizer, special = Decoding(), PIECES.index(b"w2999")
    tokenizer.all_special_ids = (STOP, PAD, special)
    given = {"vocabulary": Vocabulary.of(tokenizer)} if whole else {"tokenizer": tokenizer}
    with Client(own_sidecar.address, **given) as client, Client(own_sidecar.address) as default:
        assert client.info.stop_tokens == default.info.stop_tokens
        text, own = (first_mask(each, each.compile(Regex("w2999"))) for each in (client, default))
        assert text ^ own == {special} and special in own


def test_another_clients_stop_tokens_are_not_taken_over(bare):
    more = pickle.loads(pickle.dumps(Vocabulary.of(Decoding(), stop_tokens=PAD)))
    with Client(bare.address, vocabulary=more) as first, Client(bare.address, tokenizer=Decoding()) as second:
        assert (first.info.stop_tokens, second.info.stop_tokens) == ((STOP, PAD), (STOP,))


def test_a_remote_sidecar_must_have_it(binary, model, tmp_path):
    address, token = free_address(), tmp_path / "token"
    token.write_text("sesame")
    access = logitgate.Access(token_file=token)
    with Sidecar(binary, model, flags=["--listen", address, "--token-file", token]):
        for same in Tokenizer(), Decoding(), Ranked():
            with Client(address, access=access, tokenizer=same) as client:
                assert first_mask(client) == {ord("x")}
        Client(address, access=access, vocabulary=Vocabulary.of(Decoding(), stop_tokens=PAD)).close()
        with pytest.raises(logitgate.VocabularyMismatchError, match=r"Unix socket.*--tokenizer"):
            Client(address, access=access, tokenizer=Ranked(REVERSED))


@pytest.mark.parametrize("piece", [b"w2999", b" ", b"\xc3", b"\x9f", b"\xf0"])
def test_one_token_that_decodes_otherwise_is_found(piece):
    tokenizer = Ranked()
    tokenizer._pieces = [b"?" if other == piece else other for other in PIECES]
    with pytest.raises(logitgate.VocabularyMismatchError, match=r"Ranked cannot be known: token .* decodes otherwise"):
        Vocabulary.of(tokenizer)


def test_a_marker_that_decodes_otherwise_never_matches_as_text(bare):
    tokenizer = Ranked([*PIECES, b"<unk>", b"<b>"])
    tokenizer._pieces = [*PIECES, b" ? ", b"<b>"]
    with Client(bare.address, tokenizer=tokenizer) as client:
        assert first_mask(client, client.compile(Regex("<unk>|<b>"))) == {ord("<"), len(PIECES) + 1}


def test_what_the_sidecar_refuses_names_the_cause(bare):
    with pytest.raises(logitgate.VocabularyMismatchError, match="99999"):
        Client(bare.address, vocabulary=Vocabulary.of(Decoding(), stop_tokens=99999))


def test_a_client_without_any_waits_for_the_first(bare):
    with Client(bare.address) as client:
        with pytest.raises(logitgate.RequestError, match="vocabulary"):
            client.compile(TICKET)
        Client(bare.address, tokenizer=Decoding()).close()
        assert first_mask(client) == {ord("x")}
