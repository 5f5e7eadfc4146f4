"""Models without weights, around the tokenizers that are not Hugging Face's fast ones."""

import base64
import json
import shutil
from pathlib import Path

import mistral_common

DATA = Path(mistral_common.__file__).parent / "data"
TEKKEN, SENTENCEPIECE = DATA / "tekken_240718.json", DATA / "mistral_instruct_tokenizer_241114.model.v7"
RANKS = 20000

# A model's own code, as those with a tiktoken file bring it. Its tokens are named as in byte-level BPE.
TIKTOKEN_CODE = """
import base64

import tiktoken
from transformers import PreTrainedTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode


class Ranked(PreTrainedTokenizer):
    vocab_files_names = {"vocab_file": "tiktoken.model"}

    def __init__(self, vocab_file, **options):
        with open(vocab_file) as lines:
            ranks = {base64.b64decode(token): int(rank) for token, rank in map(str.split, lines)}
        specials = {added.content: token for token, added in options["added_tokens_decoder"].items()}
        specials["<|reserved|>"] = len(ranks) + len(specials)
        self.model = tiktoken.Encoding("ranked", pat_str=r" ?\\S+|\\s+", mergeable_ranks=ranks, special_tokens=specials)
        letters = bytes_to_unicode()
        self.bytes = {letter: byte for byte, letter in letters.items()}
        self.names = ["".join(letters[byte] for byte in token) for token in ranks] + list(specials)
        self.ids = {name: token for token, name in enumerate(self.names)}
        super().__init__(**options)

    @property
    def vocab_size(self):
        return len(self.names)

    def get_vocab(self):
        return dict(self.ids)

    def _tokenize(self, text):
        return [self.names[token] for token in self.model.encode(text, allowed_special="all")]

    def _convert_token_to_id(self, name):
        return self.ids[name]

    def _convert_id_to_token(self, token):
        return self.names[token]

    def convert_tokens_to_string(self, names):
        return bytes(self.bytes[letter] for letter in "".join(names)).decode(errors="replace")
"""


def write(folder, width, stop, **files):
    config = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "vocab_size": width, "eos_token_id": stop}
    for name, content in {"config": config, **files}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


def tekken(folder):
    """Each of these writes a model, and returns the options with which vLLM loads it."""
    shutil.copy(TEKKEN, folder / "tekken.json")
    write(folder, 131072, 2)
    return {"tokenizer_mode": "mistral"}


def mistral_sentencepiece(folder):
    shutil.copy(SENTENCEPIECE, folder / "tokenizer.model.v7")
    write(folder, 32768, 2)
    return {"tokenizer_mode": "mistral"}


def tiktoken(folder):
    tokens = json.loads(TEKKEN.read_text())["vocab"][:RANKS]
    assert base64.b64decode(tokens[97]["token_bytes"]) == b"a"
    (folder / "tiktoken.model").write_text("".join(f"{token['token_bytes']} {token['rank']}\n" for token in tokens))
    (folder / "tokenization_ranked.py").write_text(TIKTOKEN_CODE)
    added = {RANKS: {"content": "[EOS]", "special": True}, RANKS + 1: {"content": "<think>", "special": False}}
    config = {
        "auto_map": {"AutoTokenizer": ["tokenization_ranked.Ranked", None]},
        "tokenizer_class": "Ranked",
        "added_tokens_decoder": added,
        "eos_token": "[EOS]",
    }
    write(folder, RANKS + 32, RANKS, tokenizer_config=config)
    return {"trust_remote_code": True}
