"""Writes Pydantic models as the files that `logitgate warm` takes, in the forms that clients send.

    python -m logitgate.dump models.py --out schemas

A request finds a warm grammar only if it has the same schema, and an SDK rewrites a model's schema before it sends it.
So each form is made by the SDK's own function, and is as exact as the installed version is the client's.
"""

import argparse
import importlib
import importlib.util
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

__all__ = ["FORMS", "installed_forms", "schema_of", "tools_of"]


def _pydantic(model: Any) -> Any:
    return model.model_json_schema()


def _openai(model: Any) -> Any:
    # parse() rewrites a schema as this does, but has no public function that shows the result.
    return _openai_tool(model)["function"]["parameters"]


def _openai_tool(model: Any) -> Any:
    return importlib.import_module("openai").pydantic_function_tool(model)


def _anthropic(model: Any) -> Any:
    return importlib.import_module("anthropic").transform_schema(model)


_WRITERS: dict[str, Callable[[Any], Any]] = {"pydantic": _pydantic, "openai": _openai, "anthropic": _anthropic}

FORMS = tuple(_WRITERS)
"""Each form has the name of the package that makes it."""


def installed_forms() -> list[str]:
    """Returns the forms whose packages are installed."""
    return [form for form in FORMS if importlib.util.find_spec(form)]


def schema_of(model: type, form: str) -> dict[str, Any]:
    """Returns a Pydantic model's schema as the package `form` sends it."""
    if form not in _WRITERS:
        raise ValueError(f"form is {form!r}, not one of {', '.join(FORMS)}")
    return dict(_WRITERS[form](model))


def tools_of(models: Iterable[type]) -> list[dict[str, Any]]:
    """Returns Pydantic models as the tools that `openai.pydantic_function_tool` makes of them."""
    return [dict(_openai_tool(model)) for model in models]


class _UsageError(Exception):
    """The call is wrong, and nothing is written."""


def _import(source: str) -> ModuleType:
    """Imports a module by its name, or by its file, as a part of its package if it is in one."""
    if not source.endswith(".py"):
        return importlib.import_module(source)
    path = Path(source).resolve()
    if not path.is_file():
        raise _UsageError(f"{source}: no such file")
    root = path.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    sys.path.insert(0, str(root))
    name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    module = importlib.import_module(name)
    if Path(module.__file__ or "").resolve() != path:
        raise _UsageError(f"{source}: the name {name} is taken by another module; rename the file, or dump it alone")
    return module


def _is_model(value: object) -> bool:
    return isinstance(value, type) and hasattr(value, "model_json_schema")


def _find(target: str) -> list[type]:
    """Returns the models that MODULE defines, or those named in MODULE:A,B."""
    source, _, names = target.partition(":")
    try:
        module = _import(source)
    except (ImportError, SyntaxError) as error:
        raise _UsageError(f"{source} cannot be imported: {error}; run this with your program's own Python") from error
    models = {name: value for name, value in vars(module).items() if _is_model(value)}
    if names:
        for name in names.split(","):
            if name not in models:
                raise _UsageError(f"{source} has no Pydantic 2 model named {name}")
        return [models[name] for name in names.split(",")]
    # A package's models are defined in its modules. One with no fields is a base for others.
    own = [model for model in models.values() if f"{model.__module__}.".startswith(f"{module.__name__}.")]
    own = [model for model in own if model.model_fields]
    if not own:
        raise _UsageError(f"{source} defines no Pydantic 2 model; name one that it imports as {source}:NAME")
    return own


def _find_all(targets: Sequence[str]) -> list[type]:
    found: dict[str, type] = {}
    for target in targets:
        for model in _find(target):
            other = found.setdefault(model.__name__.casefold(), model)  # as some file systems compare names
            if other is not model:
                modules = f"{other.__module__} and {model.__module__}"
                raise _UsageError(f"{modules} both have a model {model.__name__}; give each its own --out")
    return list(found.values())


def _write(path: Path, content: Callable[..., Any], *arguments: Any) -> bool:
    """Writes one file, or says why its content cannot be made."""
    try:
        text = json.dumps(content(*arguments), indent=2, allow_nan=False)
    except Exception as error:  # a model's own hooks run here, and may raise anything
        print(f"{path}: not written: {type(error).__name__}: {error}", file=sys.stderr)
        return False
    # A sidecar may be following the folder. It skips hidden files, and so never sees half of one.
    hidden = path.with_name(f".{path.name}")
    hidden.write_text(text + "\n", encoding="utf-8")
    hidden.replace(path)
    print(path)
    return True


def _tools_case(models: Sequence[type]) -> dict[str, Any]:
    return {"tools": {"tools": tools_of(models)}}


def _dump(arguments: argparse.Namespace) -> bool:
    if not arguments.models and not arguments.tools:
        raise _UsageError("name a file or a module, or give --tools")
    installed = installed_forms()
    for form in ["pydantic", *(arguments.form or []), *(["openai"] if arguments.tools else [])]:
        if form not in installed:
            raise _UsageError(f"the package {form} is not installed; run this with your program's own Python")
    models, tools = _find_all(arguments.models), _find_all(arguments.tools or [])
    arguments.out.mkdir(parents=True, exist_ok=True)
    written = [
        _write(arguments.out / f"{model.__name__}.{form}.json", schema_of, model, form)
        for model in models
        for form in arguments.form or installed
    ]
    if tools:
        written.append(_write(arguments.out / "tools.json", _tools_case, tools))
    return all(written)


def _main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m logitgate.dump",
        description="Write Pydantic models as schemas, in the forms that clients send. This runs the modules.",
    )
    parser.add_argument("models", nargs="*", metavar="MODULE[:A,B]", help="a .py file or a module, or models in it")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the folder for MODEL.FORM.json")
    parser.add_argument("--form", action="append", choices=FORMS, help="may be repeated (default: all installed)")
    parser.add_argument(
        "--tools", action="append", metavar="MODULE[:A,B]", help="write these models, in order, as tools in tools.json"
    )
    try:
        return 0 if _dump(parser.parse_args()) else 1
    except (_UsageError, OSError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(_main())
