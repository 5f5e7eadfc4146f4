"""Keeps a real model's replies in a file, so that a run can go on after a break, and an analysis needs no model."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import openai

from . import corpus

CONCURRENT = 64


class Records:
    """The replies to chat requests, each under a digest of its request and of a label for the set-up."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._replies = {line["key"]: line["reply"] for line in corpus.json_lines(path)} if path.exists() else {}

    def replies(self, client: openai.OpenAI, label: str, requests: list[dict[str, Any]]) -> list[Any]:
        """Returns the body of each response, which for a 422 is the error. Only new requests are sent."""
        keys = [hashlib.sha256(json.dumps([label, request]).encode()).hexdigest() for request in requests]
        new = {key: request for key, request in zip(keys, requests, strict=True) if key not in self._replies}
        with ThreadPoolExecutor(CONCURRENT) as pool, self._path.open("a") as file:
            asked = {pool.submit(_ask, client, request): key for key, request in new.items()}
            for future in as_completed(asked):
                key = asked[future]
                self._replies[key] = future.result()
                print(json.dumps({"key": key, "request": new[key], "reply": future.result()}), file=file, flush=True)
        return [self._replies[key] for key in keys]


def _ask(client: openai.OpenAI, request: dict[str, Any]) -> Any:
    try:
        return client.with_options(timeout=None).post("/chat/completions", body=request, cast_to=object)
    except openai.UnprocessableEntityError as error:
        return error.body
