"""Grades one answer against the expected values and its schema."""

from collections.abc import Iterator
from typing import Any


def fields(value: Any, expected: Any) -> Iterator[bool]:
    """Yields whether each expected value is right. None expects a key to be missing or null."""
    if isinstance(expected, dict):
        given = {key.casefold(): member for key, member in value.items()} if isinstance(value, dict) else {}
        for key, member in expected.items():
            yield from fields(given.get(key.casefold()), member)
    elif isinstance(expected, list):
        items = value if isinstance(value, list) else []
        for index, item in enumerate(expected):
            yield from fields(items[index] if index < len(items) else None, item)
    elif isinstance(expected, str) and isinstance(value, str):
        yield value.strip().casefold() == expected.casefold()
    else:
        yield value == expected


def invented_keys(value: Any, schemas: list[Any], root: dict[str, Any]) -> Iterator[str]:
    """Yields the keys that no schema declares, in objects for which some are declared."""
    branches = [branch for schema in schemas for branch in _branches(schema, root)]
    if isinstance(value, list):
        for item in value:
            yield from invented_keys(item, [branch["items"] for branch in branches if "items" in branch], root)
    declared = [branch["properties"] for branch in branches if "properties" in branch]
    if isinstance(value, dict) and declared:
        for key, member in value.items():
            if own := [properties[key] for properties in declared if key in properties]:
                yield from invented_keys(member, own, root)
            else:
                yield key


def _branches(schema: Any, root: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].removeprefix("#/$defs/")]
    yield schema
    for branch in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _branches(branch, root)
