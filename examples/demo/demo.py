"""Asks a small chat model for a tool call, with and without the sidecar. Run it with `make demo`."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time

import jsonschema
import torch
import transformers

import logitgate
from logitgate.transformers import LogitsProcessor

QUERY_METRIC = {
    "type": "object",
    "properties": {
        "metric": {"enum": ["revenue", "orders", "active_users"]},
        "dimension": {"enum": ["country", "product", "channel"]},
        "start_date": {"type": "string", "format": "date"},
        "end_date": {"type": "string", "format": "date"},
        "limit": {"type": "integer", "minimum": 1, "maximum": 1000},
    },
    "required": ["metric", "dimension", "start_date", "end_date", "limit"],
    "additionalProperties": False,
}
PROMPT = """The tool query_metric takes a JSON object with these keys:
- metric: "revenue", "orders" or "active_users"
- dimension: "country", "product" or "channel"
- start_date and end_date: YYYY-MM-DD
- limit: the number of rows

Answer with only the JSON object for this request: {question}"""
QUESTION = "Show revenue by country from 2025-01-01 to 2025-03-31, top 10."
MAX_NEW_TOKENS = 128


class TimedProcessor(LogitsProcessor):
    """Keeps the time of each token: inside the sidecar, and as the caller sees it."""

    def __init__(self, client, grammar):
        super().__init__(client, grammar)
        self.inside, self.whole = [], []

    def __call__(self, input_ids, scores):
        begin = time.perf_counter()
        scores = super().__call__(input_ids, scores)
        self.whole.append(time.perf_counter() - begin)
        self.inside.append(self.last_step.sidecar_seconds)
        return scores


def generate(model, tokenizer, question, processors):
    inputs = tokenizer.apply_chat_template(
        [{"role": "user", "content": PROMPT.format(question=question)}],
        add_generation_prompt=True,
        return_dict=True,
        return_tensors="pt",
    ).to(model.device)
    output = model.generate(**inputs, do_sample=False, max_new_tokens=MAX_NEW_TOKENS, logits_processor=processors)
    return tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


def show(title, text):
    """Prints an output with an independent validator's verdict, and returns whether it is valid."""
    try:
        jsonschema.validate(json.loads(text), QUERY_METRIC, format_checker=jsonschema.FormatChecker())
        fault = None
    except json.JSONDecodeError as error:
        fault = f"not JSON ({error})"
    except jsonschema.ValidationError as error:
        fault = error.message
    print(f"\n--- {title} ---\n{text.strip()}\n=> {f'INVALID: {fault}' if fault else 'valid'}")
    return fault is None


def compare(name, question, address, device):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(device)
    with logitgate.Client(address, tokenizer=tokenizer) as client:
        print(f"\n{name} on {device}: {question}")
        show("Without logitgate", generate(model, tokenizer, question, []))
        with TimedProcessor(client, client.compile(QUERY_METRIC)) as processor:
            valid = show("With logitgate", generate(model, tokenizer, question, [processor]))
    inside, whole = (statistics.median(times) * 1e6 for times in (processor.inside, processor.whole))
    print(f"\nMedian time per token, over {len(processor.inside)} tokens: {inside:.0f} µs in the sidecar,")
    print(f"{whole:.0f} µs with the round trip and the copies of the logits.")
    return valid


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", default="logitgate", help="the logitgate binary")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a chat model's name or folder")
    parser.add_argument("--question", default=QUESTION)
    arguments = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix://{folder}/logitgate.sock"
        command = [arguments.sidecar, "serve", "--tokenizer", arguments.model, "--listen", address, "--device", device]
        with subprocess.Popen(command) as sidecar:
            try:
                return 0 if compare(arguments.model, arguments.question, address, device) else 1
            finally:
                sidecar.terminate()


if __name__ == "__main__":
    sys.exit(main())
