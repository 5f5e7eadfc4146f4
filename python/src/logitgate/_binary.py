"""Finds the `logitgate` program, which a wheel installs among the environment's commands."""

import os
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from ._errors import UnavailableError


def find() -> Path:
    """Returns the program that $LOGITGATE_BINARY names, or else the one that was installed with this package."""
    chosen = os.environ.get("LOGITGATE_BINARY")
    if chosen:
        if not _is_program(Path(chosen)):
            raise UnavailableError(f"LOGITGATE_BINARY is {chosen!r}, which is not the path of an executable file")
        return Path(chosen).absolute()

    for path in _installed_paths():
        if _is_program(path):
            return path.resolve()
    raise UnavailableError(
        "this package was installed without the logitgate program, as it is by an editable install or where Go is "
        "missing. Install a wheel for this platform, or install Go and then the package again with "
        "`pip install --force-reinstall --no-deps --no-cache-dir`, or set LOGITGATE_BINARY to the program's path"
    )


def _installed_paths() -> Iterator[Path]:
    """Reads the installer's record. $PATH may lack the environment's commands, or lead to another release."""
    site = Path(__file__).parents[1]
    for distribution in metadata.distributions(name="logitgate", path=[str(site)]):
        # `pip install --target` moves the commands here after it has written the record.
        yield site / "bin/logitgate"
        yield from (site / file for file in distribution.files or () if file.name == "logitgate")


def _is_program(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)
