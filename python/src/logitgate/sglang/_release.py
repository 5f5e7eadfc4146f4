"""The release of SGLang that is installed."""

from sglang import version

from .._engine.patch import Release

SGLANG = Release("SGLang", version, tested=("1.0",))
