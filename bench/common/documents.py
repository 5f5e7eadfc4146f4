"""What the benchmarks of engines replay: valid instances of MaskBench's schemas, in the tokens of Llama 3.1."""

import json
import random
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from common import corpus

# xgrammar takes minutes to compile some of the larger schemas.
MAX_SCHEMA_BYTES, MAX_TOKENS = 2048, 400


class Document(NamedTuple):
    schema: str
    tokens: list[int]


def accepted_by_both(
    model: str, address: str, schemas: int, is_kept_from_xgrammar: Callable[[Any], bool]
) -> list[Document]:
    """Returns the instances that both engines accept with their defaults."""
    import transformers

    import logitgate
    from common.peers import BYTES
    from common.peers.xgrammar import XGrammar

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    xgrammar = XGrammar(BYTES)
    documents = []
    with logitgate.Client(address) as client, client.stream() as stream:
        for case in corpus.shuffled_maskbench():
            schema = json.dumps(case.schema)
            if not case.valid_texts or len(schema) > MAX_SCHEMA_BYTES or is_kept_from_xgrammar(case.schema):
                continue
            try:
                ours, theirs = client.compile(schema), xgrammar.compile_schema(schema)
            except (logitgate.CompileError, RuntimeError):
                continue
            for text in case.valid_texts:
                tokens = tokenizer.encode(text, add_special_tokens=False)
                if len(tokens) > MAX_TOKENS or not xgrammar.accepts(theirs, text):
                    continue
                if stream.masks([stream.start(ours)], tokens=[tokens]).complete[0]:
                    documents.append(Document(schema, [*tokens, tokenizer.eos_token_id]))
            if len({document.schema for document in documents}) == schemas:
                break
    random.Random(0).shuffle(documents)
    return documents


def write_model(folder: Path, tokenizer: Path) -> None:
    """Gives the Llama 3.1 tokenizer a configuration that an engine takes. There are no weights."""
    shutil.copy(tokenizer / "tokenizer.json", folder)
    for name, content in {
        "config": {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "vocab_size": 128256},
        "generation_config": {"eos_token_id": 128009},
        "tokenizer_config": {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|eot_id|>"},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
