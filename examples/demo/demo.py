"""Asks a small chat model for a tool call, with and without the sidecar, then shows proposals and a receipt.

Run `make demo`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jsonschema
import torch
import transformers
from google.protobuf.json_format import MessageToJson

import logitgate
import logitgate.transformers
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
TICKET = "A security hole shows order 4417 to other customers."
TRIAGE_EXAMPLES = [
    {"role": "system", "content": "Sort support tickets."},
    {"role": "user", "content": "Order 1280 has a billing error. I paid twice."},
    {"role": "assistant", "content": '{"order": 1280, "category": "billing"}'},
    {"role": "user", "content": "A bug in your app hides order 3052."},
    {"role": "assistant", "content": '{"order": 3052, "category": "bug"}'},
]
TRIAGE = {
    "type": "object",
    "properties": {"order": {"type": "integer"}, "category": {"enum": ["billing", "bug", "feature"]}},
    "required": ["order", "category"],
    "additionalProperties": False,
}
MAX_NEW_TOKENS = 128
DRAFTS = 8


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


def generate(model, tokenizer, prompt, processors, earlier=()):
    """Returns the answer's text, and all token ids."""
    inputs = tokenizer.apply_chat_template(
        [*earlier, {"role": "user", "content": prompt}],
        add_generation_prompt=True,
        return_dict=True,
        return_tensors="pt",
    ).to(model.device)
    output = model.generate(**inputs, do_sample=False, max_new_tokens=MAX_NEW_TOKENS, logits_processor=processors)
    return tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True), output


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


def compare(model, tokenizer, client, question):
    print(f"\n{model.name_or_path} on {model.device}: {question}")
    prompt = PROMPT.format(question=question)
    show("Without logitgate", generate(model, tokenizer, prompt, [])[0])
    with TimedProcessor(client, client.compile(QUERY_METRIC)) as processor:
        valid = show("With logitgate", generate(model, tokenizer, prompt, [processor])[0])
    inside, whole = (statistics.median(times) * 1e6 for times in (processor.inside, processor.whole))
    print(f"\nMedian time per token, over {len(processor.inside)} tokens: {inside:.0f} µs in the sidecar,")
    print(f"{whole:.0f} µs with the round trip and the copies of the logits.")
    return valid


def race(
    model: transformers.PreTrainedModel,
    tokenizer: transformers.PreTrainedTokenizerBase,
    client: logitgate.Client,
    question: str,
) -> None:
    """Prints what the same call costs when the sidecar proposes no drafts, and when it does."""
    messages = [{"role": "user", "content": PROMPT.format(question=question)}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)["input_ids"]
    grammar = client.compile(QUERY_METRIC)
    print("\n--- Faster: the grammar writes drafts, and the model checks them ---")
    outputs = []
    for title, propose in (("Without proposals", 0), ("With proposals", DRAFTS)):
        begin = time.perf_counter()
        output = logitgate.transformers.generate(
            model, client, grammar, prompt, max_new_tokens=MAX_NEW_TOKENS, propose=propose
        )
        speed = len(output.tokens) / (time.perf_counter() - begin)
        print(f"{title + ':':19}{len(output.tokens)} tokens in {output.passes} forward passes, {speed:.0f} a second")
        outputs.append(output.tokens)
    print("=> the same tokens" if outputs[0] == outputs[1] else "=> other tokens, since rounding has broken a tie")


def triage(
    model: transformers.PreTrainedModel, tokenizer: transformers.PreTrainedTokenizerBase, client: logitgate.Client
) -> logitgate.Receipt:
    """Returns the receipt of a valid answer, for a ticket whose true category the enum lacks."""
    options = logitgate.ReceiptOptions(schema_name="ticket", threshold=0.5)
    with LogitsProcessor(client, client.compile(TRIAGE), receipt=options) as processor:
        _, output = generate(model, tokenizer, TICKET, [processor], TRIAGE_EXAMPLES)
        return processor.receipts(output)[0]


def run(arguments: argparse.Namespace, address: str, device: str) -> bool:
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32).to(device)
    with logitgate.Client(address, tokenizer=tokenizer) as client:
        valid = compare(model, tokenizer, client, arguments.question)
        race(model, tokenizer, client, arguments.question)
        arguments.receipt.write_text(MessageToJson(triage(model, tokenizer, client)))
    return valid


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", default="logitgate", help="the logitgate binary")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a chat model's name or folder")
    parser.add_argument("--question", default=QUESTION)
    parser.add_argument("--receipt", type=Path, default="receipt.json", help="where to write the ticket's receipt")
    arguments = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix://{folder}/logitgate.sock"
        command = [arguments.sidecar, "serve", "--tokenizer", arguments.model, "--listen", address, "--device", device]
        with subprocess.Popen(command) as sidecar:
            try:
                valid = run(arguments, address, device)
            finally:
                sidecar.terminate()

    print(f"\n--- Valid, but right? The schema has no category for this ticket ---\n{TICKET}\n", flush=True)
    subprocess.run([arguments.sidecar, "explain", arguments.receipt], check=True)
    print(f"\nFor a page: {arguments.sidecar} explain --html {arguments.receipt}")
    return 0 if valid else 1


if __name__ == "__main__":
    sys.exit(main())
