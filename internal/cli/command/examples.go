package command

import "strings"

// kong prints a command's Help below its summary.

// examples takes pairs of a sentence and the arguments that do what it says.
func examples(pairs ...string) string {
	var text strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		text.WriteString(pairs[i] + ":\n\n\tlogitgate " + pairs[i+1] + "\n\n")
	}
	return text.String()
}

// Help gives examples.
func (*Serve) Help() string {
	return examples("To serve an engine on this machine", "serve --tokenizer Qwen/Qwen3-8B --listen unix:///tmp/logitgate.sock")
}

// Help gives examples.
func (*Warm) Help() string {
	return examples("To pin every schema in a folder", "warm --address unix:///tmp/logitgate.sock schemas")
}

// Help gives examples.
func (*Pins) Help() string {
	return examples("To see what is pinned", "pins list --address unix:///tmp/logitgate.sock")
}

// Help gives examples.
func (*Doctor) Help() string {
	return examples("To check a sidecar and the engine that uses it",
		"doctor --address unix:///tmp/logitgate.sock --engine http://localhost:8000/v1")
}

// Help gives examples.
func (*Gateway) Help() string {
	return examples("To check tool calls and answers against their schemas and a policy",
		"gateway --backend http://localhost:8000 --listen 127.0.0.1:8080 --policy policy.yaml")
}

// Help gives examples.
func (*Eval) Help() string {
	return examples("To compare the modes", "eval prompts.jsonl --backend http://localhost:8000",
		"To compare an engine with one that lacks logitgate",
		"eval prompts.jsonl --backend http://localhost:8000 --without http://localhost:8001")
}

// Help gives examples.
func (*Explain) Help() string {
	return examples("To read a saved receipt", "explain receipt.json", "To make a page of it", "explain --html receipt.json")
}

// Help gives examples.
func (*Check) Help() string {
	return examples("To run a folder of case files", "check --tokenizer Qwen/Qwen3-8B cases")
}

// Help gives examples.
func (*Sample) Help() string {
	return examples("To see five outputs of a schema", "sample --tokenizer Qwen/Qwen3-8B -n 5 ticket.json",
		"To read the schema from standard input", "sample --tokenizer Qwen/Qwen3-8B -")
}

// Help gives examples.
func (*Show) Help() string {
	return examples("To see what a grammar becomes", "show --tokenizer Qwen/Qwen3-8B query.lark")
}

// Help gives examples.
func (*Tag) Help() string {
	return examples("To get the tag for a list of tools, in the model's own format", "tag --tokenizer Qwen/Qwen3-8B tools.json")
}

// Help gives examples.
func (*Lint) Help() string {
	return examples("To review every schema of an API", "lint openapi.yaml")
}

// Help gives examples.
func (*Translate) Help() string {
	return examples("To fit a schema to OpenAI's strict mode", "translate --to openai ticket.json")
}
