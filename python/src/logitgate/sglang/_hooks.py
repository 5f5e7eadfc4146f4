"""Every function of SGLang's that the plugin replaces. The hooks leave another backend's requests alone."""

from sglang.srt.arg_groups.choices import add_grammar_backend_choices
from sglang.srt.arg_groups.resolution_hooks import register_resolution_hook

from .._engine.sidecar import Settings
from . import _choice, _front, _manager, _rows, _text
from ._release import SGLANG

_MANAGER = "sglang.srt.constrained.grammar_manager:GrammarManager"


def attach() -> None:
    """Replaces them in this process, or raises. The manager proves that they work when it is made."""
    Settings.from_environment()

    add_grammar_backend_choices([_choice.NAME])
    register_resolution_hook("validate_removed_options")(_choice.resolve)  # the first step, so that all others see it

    replace = SGLANG.replace
    replace(_MANAGER, "__init__", _manager.init)
    replace(_MANAGER, "process_req_with_grammar", _manager.process_request)
    replace(_MANAGER, "_apply_request_reasoning_config", _manager.admit)
    replace("sglang.srt.sampling.grammar_mask", "_generate_token_bitmask", _rows.tree_masks)
    replace("sglang.srt.sampling.grammar_mask", "build_grammar_mask", _rows.plain_masks)
    replace("sglang.srt.managers.scheduler_components.output_streamer", "build_detokenize_header", _text.make_header)

    replace("sglang.srt.managers.req_types:FINISH_ABORT", "__init__", _front.give_status)
    replace("sglang.srt.managers.tokenizer_manager:TokenizerManager", "_handle_abort_finish_reason", _front.tell_closed)
    replace("sglang.srt.entrypoints.openai.protocol:ChatCompletionRequest", "to_sampling_params", _front.make_params)
