"""Questions whose answer is one member of an enum."""

import json
import random
from pathlib import Path
from typing import NamedTuple

from common import corpus


class Item(NamedTuple):
    id: str
    request: str
    name: str
    description: str
    members: list[str]
    answer: str

    @property
    def is_bfcl(self) -> bool:
        return self.id.startswith(("simple_python", "multiple"))

    def offered(self, *, missing: bool) -> list[str]:
        """The enum loses the answer or a wrong member, so that its size gives nothing away."""
        wrong = random.Random(self.id + self.name).choice([member for member in self.members if member != self.answer])
        return [member for member in self.members if member != (self.answer if missing else wrong)]


def bfcl() -> list[Item]:
    """Returns each distinct enum parameter that has one accepted member, and still offers a choice without it."""
    items: dict[tuple[str, str], Item] = {}
    for task in corpus.bfcl("simple_python") + corpus.bfcl("multiple"):
        request = task.messages[0]["content"]
        [(called, accepted)] = task.calls
        function = next(function for function in task.functions if function["name"] == called)
        for name, parameter in function["parameters"]["properties"].items():
            members = parameter.get("enum", [])
            answers = [member for member in members if member in accepted.get(name, [])]
            if len(members) >= 3 and len(answers) == 1:
                item = Item(task.id, request, name, parameter["description"], members, answers[0])
                items.setdefault((request, name), item)
    return list(items.values())


def topics() -> list[list[Item]]:
    """Returns texts to classify, by topic. Unlike BFCL's, they do not name their answers. They are model-labelled."""
    return [
        [
            Item(f"{topic['key']}_{answer}_{n}", text, topic["key"], topic["task"], list(topic["texts"]), answer)
            for answer, texts in topic["texts"].items()
            for n, text in enumerate(texts)
        ]
        for topic in json.loads(Path(__file__).with_name("topics.json").read_bytes())
    ]
