"""Stand-ins for vLLM's workers. They have no model, and mask with the code that this release has for a CPU."""

import importlib
import os
import pickle
from types import SimpleNamespace
from unittest import mock

import torch
from vllm.v1.outputs import AsyncModelRunnerOutput

try:
    from vllm.v1.worker.cpu.structured_outputs import CPUStructuredOutputsWorker

    RUNNER_MODULE = importlib.import_module("vllm.v1.worker.cpu.standalone_model_runner")
except ImportError:
    CPUStructuredOutputsWorker = None
    RUNNER_MODULE = importlib.import_module("vllm.v1.worker.gpu_model_runner")
    # Pinned memory needs a GPU's driver.
    importlib.import_module("vllm.v1.structured_output.utils").PIN_MEMORY = False


def through_a_pipe(message):
    return pickle.loads(pickle.dumps(message))


class Later(AsyncModelRunnerOutput):
    def __init__(self, output):
        self._output = output

    def get_output(self):
        return self._output

    def get_kv_connector_output(self):
        return None


class Runner:
    def __init__(self, config):
        self.asynchronous = config.scheduler_config.async_scheduling
        if CPUStructuredOutputsWorker:
            stride = 1 + getattr(config, "num_spec_tokens_for_verification", config.num_speculative_tokens)
            width = config.model_config.get_vocab_size()
            self.structured_outputs_worker = CPUStructuredOutputsWorker(0, width, torch.device("cpu"), stride)

    def sample_tokens(self, grammar_output):
        scheduled, batch, logits, output = self.step
        if grammar_output := grammar_output and self.share_of(grammar_output):
            if CPUStructuredOutputsWorker:
                constrained, bitmask = grammar_output.structured_output_request_ids, grammar_output.grammar_bitmask
                self.structured_outputs_worker.apply_grammar_bitmask(logits, batch, constrained, bitmask)
            else:
                RUNNER_MODULE.apply_grammar_bitmask(scheduled, grammar_output, batch, logits)
        return Later(output) if self.asynchronous else output

    def share_of(self, grammar_output):
        return grammar_output


# The plugin trusts only vLLM's own runners.
Runner.__module__ = Runner.sample_tokens.__module__ = RUNNER_MODULE.__name__


class Workers:
    """One worker, which the plugin prepares as at an engine's start-up, if it is loaded."""

    device = torch.device("cpu")

    def __init__(self, config):
        self.runners = self.make_runners(config)
        if os.environ.get("LOGITGATE_ADDRESS"):
            from logitgate.vllm import _worker

            core = SimpleNamespace(model_executor=self)
            with mock.patch.object(_worker, "_is_last_stage", return_value=True):
                _worker.prepare_workers(lambda *_: None, core, config)

    def make_runners(self, config):
        return [Runner(config)]

    def collective_rpc(self, function, args=()):
        function, args = through_a_pipe((function, args))
        return [function(SimpleNamespace(model_runner=runner, device=self.device), *args) for runner in self.runners]

    def mask(self, scheduled, grammar_output, ids, bounds, logits, output):
        return self.run(self.runners[0], scheduled, grammar_output, ids, bounds, logits, output)

    def run(self, runner, scheduled, grammar_output, ids, bounds, logits, output):
        batch = SimpleNamespace(req_ids=ids, cu_num_logits=torch.tensor(bounds, dtype=torch.int32))
        runner.step = (scheduled, batch, logits, output)
        output = runner.sample_tokens(through_a_pipe(grammar_output))
        return through_a_pipe(output.get_output() if runner.asynchronous else output)


class OtherDevice(Workers):
    """It gets dense masks."""

    device = torch.device("xpu")
