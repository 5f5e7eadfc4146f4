"""Writes a made-up byte-level tokenizer, for runs that have no network to fetch a real one."""

import argparse
import itertools
import json
import string
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("size", type=int, help="tokens in all: every byte, then short words, then one stop token")
    arguments = parser.parse_args()

    # Byte-level BPE spells the bytes that do not print with the code points from 256 up.
    printing = [*range(33, 127), *range(161, 173), *range(174, 256)]
    single = [chr(code) for code in (*printing, *range(256, 512 - len(printing)))]
    words = ("".join(word) for n in itertools.count(2) for word in itertools.product(string.ascii_lowercase, repeat=n))
    stop = arguments.size - 1
    vocab = dict(zip(itertools.chain(single, ['{"', '":', '",', '"}'], words), range(stop), strict=False))
    # The library in a full build demands these members.
    matching = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    tokenizer = {
        "added_tokens": [{"id": stop, "content": "<stop>", "special": True, **matching}],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocab, "merges": []},
    }
    arguments.folder.mkdir(parents=True, exist_ok=True)
    (arguments.folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (arguments.folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stop}))


if __name__ == "__main__":
    main()
