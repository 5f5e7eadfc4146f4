"""GitHub's MCP tools, and calls of them."""

import json
import random
from typing import Any

from common import corpus
from common.peers import Tags

from .styles import WRITERS

TRIGGER, CALL_END = "<tool_call>", "</tool_call>"
PREAMBLE = "I will look that up for you with one of my tools.\n"
CALLED = slice(None, None, 3)
SHORT_TEXTS = ["octo-org", "hello-world", "main", "src/server/config.go", "v2.1.0", "needs review"]
LONG_TEXT = "Retry an upload when the server closes the connection early, and log how many attempts it took."
LONG_KEYS = {"body", "content", "description", "message", "query", "title"}


def schemas() -> dict[str, Any]:
    tools = json.loads((corpus.folder("mcp-tools") / "github.json").read_bytes())
    return {tool["name"]: tool["inputSchema"] for tool in tools}


def call_begin(name: str) -> str:
    return f"{TRIGGER}{name}\n"


def tags(style: str) -> Tags:
    return Tags(TRIGGER, [(call_begin(name), schema) for name, schema in schemas().items()], CALL_END, style)


def outputs(style: str) -> list[str]:
    """Returns calls whose arguments are the same in every style."""
    chance = random.Random(0)
    return [
        PREAMBLE * (i % 2) + call_begin(name) + WRITERS[style](instance(schema, chance)) + CALL_END
        for i, (name, schema) in enumerate(list(schemas().items())[CALLED])
    ]


def instance(schema: dict[str, Any], chance: random.Random, key: str = "") -> Any:
    """Returns a value with the required keys and half of the others. It knows only these tools' keywords."""
    if "enum" in schema:
        return chance.choice(schema["enum"])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return instance(choices[0], chance, key)
    kind = schema.get("type", "string")
    match kind if isinstance(kind, str) else kind[0]:
        case "object":
            required, properties = schema.get("required", []), schema.get("properties", {})
            keys = [key for key in properties if key in required or chance.random() < 0.5]
            return {key: instance(properties[key], chance, key) for key in keys}
        case "array":
            return [instance(schema.get("items", {}), chance, key) for _ in range(2)]
        case "number" | "integer":
            return chance.randint(schema.get("minimum", 1), schema.get("maximum", 5000))
        case "boolean":
            return chance.random() < 0.5
    return (LONG_TEXT if key in LONG_KEYS else chance.choice(SHORT_TEXTS))[: schema.get("maxLength")]
