"""Compares our verdicts on random Lark grammars with those of the lark package and llguidance, where these agree."""

import argparse
import itertools
import json
import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lark
import llguidance
from common.tokens import Llama
from masks.options import add_binary, positive

ALPHABET = "ab1 "
TEXTS = ["".join(letters) for length in range(6) for letters in itertools.product(ALPHABET, repeat=length)]
STRINGS = ['"a"', '"b"', '"ab"', '"aa"', '"ba"', '"aba"', '"1"', '"a1"', '"11"', '" b"']
REGEXES = ["/a+/", "/b+/", "/[ab]+/", "/1+/", "/[ab][ab1]*/", "/a+b?/", "/(ab)+/", "/a{1,2}/", "/a[b1]*a/", "/[ab ]+/"]
IGNORED = ["", "", '%ignore " "', "%ignore / +/", '%ignore " "\n%ignore /11/']
RULES = ["top", "one", "two"]
# llguidance takes no ignored text at the start or the end. It is given an option and a last mark, after which it does.
MARK = "$"
LARK_START = "start: top\n"
LLGUIDANCE_START = f'%llguidance {{"allow_initial_skip": true}}\nstart: top "{MARK}"\n'


def random_grammar(rng: random.Random) -> str:
    terminals = rng.sample(STRINGS + REGEXES, 4)

    def part() -> str:
        atom = rng.choice(RULES) if rng.random() < 0.2 else f"T{rng.randrange(len(terminals))}"
        return atom + rng.choice(["", "", "", "", "?", "+", "*"])

    def sequence() -> str:
        # One terminal is required, since Lark's parser never ends on a rule that derives itself.
        parts = [f"T{rng.randrange(len(terminals))}", *(part() for _ in range(rng.randrange(3)))]
        return " ".join(rng.sample(parts, len(parts)))

    def body() -> str:
        return " | ".join(sequence() for _ in range(rng.randint(1, 3)))

    lines = [f"{rule}: {body()}" for rule in RULES] + [f"T{i}: {terminal}" for i, terminal in enumerate(terminals)]
    return "\n".join([*lines, rng.choice(IGNORED)]) + "\n"


def lark_takes(parser: lark.Lark, text: str) -> bool:
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    return True


def llguidance_takes(matcher: llguidance.LLMatcher, text: str, stop: int) -> bool:
    tokens = [*(text + MARK).encode(), stop]
    return matcher.validate_tokens(tokens) == len(tokens)


def cases(seed: int) -> Iterator[dict[str, Any]]:
    """Yields the grammars that both peers take, each with the texts on which they agree."""
    rng = random.Random(seed)
    bytewise = llguidance.LLTokenizer("byte")
    while True:
        rules = random_grammar(rng)
        grammar = LARK_START + rules
        try:
            parser = lark.Lark(grammar, parser="lalr", lexer="contextual")
        except lark.LarkError:
            continue
        matcher = llguidance.LLMatcher(bytewise, llguidance.grammar_from("lark", LLGUIDANCE_START + rules), log_level=0)
        if matcher.is_error():
            continue
        verdicts = {text: llguidance_takes(matcher, text, bytewise.eos_token) for text in TEXTS}
        tests = [
            {"text": text, "valid": valid} for text, valid in verdicts.items() if lark_takes(parser, text) == valid
        ]
        yield {"lark": grammar, "tests": tests}


def check(binary: Path, all_cases: list[dict[str, Any]]) -> list[dict[str, Any]]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(all_cases, file)
        file.flush()
        command = [str(binary), "check", "--json", "--tokenizer", str(Llama().vocabulary.path), file.name]
        lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout.splitlines()
    return [json.loads(line) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/grammars/run differential", description=__doc__)
    parser.add_argument("--grammars", type=positive, metavar="N", default=300, help="default: 300")
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    add_binary(parser)
    arguments = parser.parse_args()
    all_cases = list(itertools.islice(cases(arguments.seed), arguments.grammars))
    counts: Counter[str] = Counter()
    for case, result in zip(all_cases, check(arguments.binary, all_cases), strict=True):
        has_valid = any(test["valid"] for test in case["tests"])
        outcome = result["outcome"]
        if outcome == "refused" and not has_valid:
            outcome = "refused, with no valid text"
        elif outcome != "pass":
            print(case["lark"], json.dumps(result), sep="", end="\n\n")
        counts[outcome] += 1
    print(f"{sum(len(case['tests']) for case in all_cases):,} verdicts in {len(all_cases)} grammars:", dict(counts))
    if counts["accepts_invalid"] or counts["rejects_valid"]:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
