"""SynCode's grammars of C, Go, Java and SQL, with programs in each."""

import os
import re
from pathlib import Path

VARIABLE = "LOGITGATE_PUBLIC_GRAMMARS"
NAMES = {"c": "C", "go": "Go", "java": "Java", "sql": "SQL"}
PROGRAMS = Path(__file__).parent / "programs"
COMMENT_REST = r"([^*]|\*+[^*\/])*\*+\/"
# llguidance reads a lazy repeat as a greedy one, so each is written out.
LAZY_REPEATS = {
    '".*?"': r'"[^"\n]*"',
    "`.*?`": r"`[^`\n]*`",
    r"(.|\n)*?\*\/": COMMENT_REST,
    r"[\s\S]*?\*\/": COMMENT_REST,
}


def grammar(language: str) -> str | None:
    """Returns a grammar in a form that every engine takes, or None if SynCode is not there."""
    root = os.environ.get(VARIABLE)
    path = next(Path(root).glob(f"**/syncode/parsers/grammars/{language}.lark"), None) if root else None
    if path is None:
        return None
    # llguidance refuses priorities.
    text = re.sub(r"(?m)^(\w+)\.\d+\s*:", r"\1:", path.read_text(encoding="utf-8"))
    for lazy, greedy in LAZY_REPEATS.items():
        text = text.replace(lazy, greedy)
    return text


def programs(language: str) -> list[str]:
    texts = [path.read_text(encoding="utf-8") for path in sorted(PROGRAMS.glob(f"*.{language}.txt"))]
    if language == "sql":  # an output is one query
        return [query.strip() for text in texts for query in text.split("\n\n")]
    return texts
