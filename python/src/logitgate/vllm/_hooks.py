"""Every function of vLLM's that the plugin replaces, apart from those in a worker that `_worker` wraps."""

from typing import Any

from .._engine.sidecar import Settings
from . import _drafts, _front, _markers, _prompt, _scheduler, _space, _speculation, _tools, _vocabulary, _worker
from ._patch import replace

_MANAGER = "vllm.v1.structured_output:StructuredOutputManager"
_PARSER = "vllm.parser.abstract_parser:DelegatingParser"
_CORE = "vllm.v1.engine.core:EngineCore"
_SCHEDULER = "vllm.v1.core.sched.scheduler:Scheduler"


def attach() -> None:
    """Replaces them in this process, or raises. The manager proves that they work when it is made."""
    settings = Settings.from_environment()

    replace("vllm.sampling_params:SamplingParams", "_validate_structured_outputs", _front.validate)
    replace("vllm.v1.engine.async_llm:AsyncLLM", "__init__", _front.init)
    replace("vllm.v1.engine.async_llm:AsyncLLM", "generate", _front.generate)
    replace("vllm.v1.engine.detokenizer:IncrementalDetokenizer", "from_new_request", _space.make_detokenizer)

    replace("vllm.utils.argparse_utils:FlexibleArgumentParser", "parse_known_args", _parse_known_args)
    replace("vllm.v1.structured_output.backend_xgrammar", "validate_xgrammar_grammar", _tools.leave_to_the_sidecar)
    replace(_PARSER, "_apply_structural_tag", _tools.write_tag)
    replace(_PARSER, "parse", _markers.parse)
    replace(_PARSER, "extract_tool_calls_streaming", _markers.extract_tool_calls_streaming)
    replace("vllm.renderers.online_renderer:OnlineRenderer", "preprocess_chat", _prompt.tell_answer_form)
    for api in ("chat_completion.protocol:ChatCompletionRequest", "responses.protocol:ResponsesRequest"):
        replace(f"vllm.entrypoints.openai.{api}", "to_sampling_params", _front.to_sampling_params)

    replace(_CORE, "_initialize_kv_caches", _worker.prepare_workers)

    replace(_MANAGER, "__init__", _scheduler.init)
    replace(_MANAGER, "grammar_init", _scheduler.grammar_init)
    replace(_MANAGER, "grammar_bitmask", _scheduler.grammar_bitmask)
    replace(_MANAGER, "accept_tokens", _scheduler.accept_tokens)
    replace(_SCHEDULER, "update_from_output", _scheduler.update_from_output)
    replace(_SCHEDULER, "_free_request", _scheduler.free_request)

    if settings.proposals:
        _attach_proposals()


def _parse_known_args(original: Any, self: Any, args: list[str] | None = None, *more: Any, **kwargs: Any) -> Any:
    parsed, rest = _tools.note_the_operators_level(original, self, args, *more, **kwargs)
    _vocabulary.note_chat_template(parsed)
    return parsed, rest


def _attach_proposals() -> None:
    replace("vllm.engine.arg_utils:EngineArgs", "create_speculative_config", _speculation.create_config)
    replace(_SCHEDULER, "schedule", _drafts.schedule)
    replace(_SCHEDULER, "update_draft_token_ids", _drafts.ignore_the_workers_drafts)
    replace(_SCHEDULER, "update_draft_token_ids_in_output", _drafts.ignore_the_workers_drafts)
    # The other releases have no async scheduling with a plugin's drafts.
    if _speculation.register():
        replace(_CORE, "step_with_batch_queue", _drafts.step_with_batch_queue)
        replace(_SCHEDULER, "should_schedule", _drafts.should_schedule)
