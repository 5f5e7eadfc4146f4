"""The plugin for vLLM, which loads it by itself. Only `_hooks` knows the internals of vLLM."""
