// Logitgate makes a language model's output follow a schema, by masking its logits.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kong"
	kongcompletion "github.com/jotaen/kong-completion"

	"logitgate/internal/cli/command"
)

const (
	exitFailure = 1 // findings, or a failure
	exitUsage   = 2 // a wrong call
)

func main() {
	var commands struct {
		Version kong.VersionFlag `env:"-" help:"Print the release and exit."`

		Serve     command.Serve     `cmd:"" help:"Run the sidecar."`
		Warm      command.Warm      `cmd:"" help:"Compile, pin and precompute grammars on running sidecars."`
		Pins      command.Pins      `cmd:"" help:"List or release pinned grammars."`
		Doctor    command.Doctor    `cmd:"" help:"Check a running sidecar, and that an engine goes through it."`
		Gateway   command.Gateway   `cmd:"" help:"Run an OpenAI-compatible gateway in front of an engine."`
		Eval      command.Eval      `cmd:"" help:"Compare the gateway's modes, or models, on your own prompts."`
		Explain   command.Explain   `cmd:"" help:"Show a receipt: where a grammar overruled the model."`
		Check     command.Check     `cmd:"" help:"Test grammars against examples, through a tokenizer's real masks."`
		Sample    command.Sample    `cmd:"" help:"Print random outputs of grammars."`
		Show      command.Show      `cmd:"" help:"Print what grammars are lowered to."`
		Tag       command.Tag       `cmd:"" help:"Print the structural tag that a tools spec lowers to."`
		Lint      command.Lint      `cmd:"" help:"Find what makes a schema or a tool hard for a model."`
		Translate command.Translate `cmd:"" help:"Rewrite a schema or tools for another provider's strict mode."`

		Completion kongcompletion.Completion `cmd:"" help:"Set up completion in bash, zsh or fish."`
	}
	parser := kong.Must(&commands,
		kong.Name("logitgate"),
		kong.Description("Make a language model's output follow a schema, by masking its logits."),
		kong.DefaultEnvars("LOGITGATE"),
		kong.Vars{"version": command.Version()})
	kongcompletion.Register(parser) // which answers and exits if a shell is asking

	arguments := os.Args[1:]
	if len(arguments) == 0 {
		arguments = []string{"--help"}
	}
	call, err := parser.Parse(arguments)
	if err != nil {
		exit(exitUsage, fmt.Errorf("%w (see --help)", err))
	}
	switch err := call.Run(); {
	case errors.Is(err, command.ErrFindings):
		os.Exit(exitFailure)
	case errors.Is(err, command.ErrUsage):
		exit(exitUsage, err)
	case err != nil:
		exit(exitFailure, err)
	}
}

func exit(status int, err error) {
	fmt.Fprintln(os.Stderr, "logitgate:", err)
	os.Exit(status)
}
