"""How well removed mass detects that an enum lacks the right answer, on the enum parameters of BFCL."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import torch
import transformers
from common.sidecar import cpu_sidecar
from items import Item, bfcl
from tqdm import tqdm

import logitgate
from logitgate.transformers import LogitsProcessor

BATCH, MAX_NEW_TOKENS, RESAMPLES, THRESHOLD = 32, 32, 10_000, 0.5
SYSTEM = "Extract the parameter from the request, as a JSON object."
Scores = npt.NDArray[np.float64]  # a row for each item: with its answer in the enum, and without


class Trial(NamedTuple):
    item: Item
    listed: bool  # the prompt lists the members
    missing: bool  # the answer is not among them
    members: list[str]


class Outcome(NamedTuple):
    chosen: str
    removed: float
    raw: float  # the chosen member's probability before the masks
    masked: float  # and after them


def trials_of(item: Item) -> Iterator[Trial]:
    for listed in (False, True):
        for missing in (False, True):
            yield Trial(item, listed, missing, item.offered(missing=missing))


def messages_of(trial: Trial) -> list[dict[str, str]]:
    item = trial.item
    question = f'Request: {item.request}\nParameter "{item.name}": {item.description}'
    if trial.listed:
        question += f"\nOne of: {json.dumps(trial.members)}"
    return [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]


def schema_of(trial: Trial) -> dict:
    name = trial.item.name
    return {
        "type": "object",
        "properties": {name: {"enum": trial.members}},
        "required": [name],
        "additionalProperties": False,
    }


def run_batch(
    model: transformers.PreTrainedModel,
    tokenizer: transformers.PreTrainedTokenizerBase,
    client: logitgate.Client,
    trials: list[Trial],
) -> Iterator[Outcome]:
    inputs = tokenizer.apply_chat_template(
        [messages_of(trial) for trial in trials],
        add_generation_prompt=True,
        padding=True,
        return_dict=True,
        return_tensors="pt",
    )
    grammars = [client.compile(schema_of(trial)) for trial in trials]
    with LogitsProcessor(
        client, grammars, max_new_tokens=MAX_NEW_TOKENS, receipt=logitgate.ReceiptOptions()
    ) as processor:
        output = model.generate(
            **inputs,
            do_sample=False,
            max_new_tokens=MAX_NEW_TOKENS,
            logits_processor=[processor],
            return_dict_in_generate=True,
            output_logits=True,
            output_scores=True,
        )
        receipts = processor.receipts(output.sequences)
    for row, receipt in enumerate(receipts):
        _, field = receipt.fields
        tokens = output.sequences[row, inputs["input_ids"].shape[1] :]
        if len(receipt.spans) != receipt.tokens:
            raise ValueError(f"{trials[row].item.id}: a character is split between tokens")
        # Only the member's own tokens count for the baselines: the odds of a quote or a comma would blur them.
        steps = [step for step, span in enumerate(receipt.spans) if span.field == 1 and span.text.strip('"} \t\r\n')]
        raw, masked = (
            float(np.prod([logits[step][row].softmax(0)[tokens[step]].item() for step in steps]))
            for logits in (output.logits, output.scores)
        )
        yield Outcome(json.loads(field.text), field.enum.outside_mass, raw, masked)


def measure(name: str, sidecar: str, trials: list[Trial]) -> list[tuple[Trial, Outcome]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    trials = sorted(trials, key=lambda trial: len(tokenizer.encode(messages_of(trial)[-1]["content"])))  # less padding
    outcomes: list[Outcome] = []
    with cpu_sidecar(sidecar, name) as address, logitgate.Client(address, tokenizer=tokenizer) as client:
        for first in tqdm(range(0, len(trials), BATCH), unit="batch"):
            outcomes += run_batch(model, tokenizer, client, trials[first : first + BATCH])
    return list(zip(trials, outcomes, strict=True))


def roc_area(scores: Scores) -> float:
    """The chance that a trial without the answer scores above one with it. A tie counts half."""
    return float((np.sign(scores[:, 1, None] - scores[None, :, 0]).mean() + 1) / 2)


def with_interval(scores: Scores, baseline: Scores | None = None) -> str:
    """Formats an area, or its lead over a baseline's, with a 95% interval. An item's trials are drawn together."""

    def area(rows: npt.NDArray[np.int64]) -> float:
        return roc_area(scores[rows]) - (0 if baseline is None else roc_area(baseline[rows]))

    resamples = np.random.default_rng(0).integers(len(scores), size=(RESAMPLES, len(scores)))
    low, high = np.percentile([area(rows) for rows in resamples], [2.5, 97.5])
    return f"{area(np.arange(len(scores))):.2f} ({low:.2f} to {high:.2f})"


def summarize(results: list[tuple[Trial, Outcome]]) -> dict[str, str]:
    results = sorted(results, key=lambda result: (result[0].item, result[0].missing))
    # An unlikely choice is the sign of a missing answer, so the probabilities are negated. An item has two trials.
    removed, raw, masked = np.array([(o.removed, -o.raw, -o.masked) for _, o in results]).T.reshape(3, -1, 2)
    false_alarms, caught = (removed > THRESHOLD).sum(axis=0)
    right = sum(outcome.chosen == trial.item.answer for trial, outcome in results)
    return {
        "ROC area of removed mass": with_interval(removed),
        "ROC area of the chosen member's probability, after the mask": with_interval(masked),
        "ROC area of the chosen member's probability, before the mask": with_interval(raw),
        "Lead of removed mass over that probability after the mask": with_interval(removed, masked),
        "Lead of removed mass over that probability before the mask": with_interval(removed, raw),
        f"Flagged at {THRESHOLD}, answer missing": f"{caught} of {len(removed)}",
        f"Flagged at {THRESHOLD}, answer present": f"{false_alarms} of {len(removed)}",
        "Right, answer present": f"{right} of {len(removed)}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sidecar", required=True, help="the logitgate binary")
    parser.add_argument("--records", required=True, type=Path, help="where to write a line of JSON for each trial")
    parser.add_argument("--model", default="ibm-granite/granite-4.0-350m", help="a chat model's name or folder")
    parser.add_argument("--items", type=int, help="use only the first few")
    arguments = parser.parse_args()
    if arguments.items is not None and arguments.items < 1:
        parser.error("--items must be at least 1")

    items = bfcl()[: arguments.items]
    results = measure(arguments.model, arguments.sidecar, [trial for item in items for trial in trials_of(item)])
    records = [trial._asdict() | {"item": trial.item._asdict()} | outcome._asdict() for trial, outcome in results]
    arguments.records.write_text("".join(json.dumps(record) + "\n" for record in records))

    hidden, listed = (summarize([result for result in results if result[0].listed == value]) for value in (False, True))
    print(f"{arguments.model}, {len(items)} enum parameters of BFCL, 95% bootstrap intervals\n")
    print("| | Enum not in the prompt | Enum in the prompt |\n|---|---|---|")
    for label in hidden:
        print(f"| {label} | {hidden[label]} | {listed[label]} |")


if __name__ == "__main__":
    main()
