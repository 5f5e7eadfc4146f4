package command

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"logitgate/internal/cli/doctor"
	"logitgate/internal/transport/access"
	"logitgate/internal/transport/embedded"
)

// Doctor checks a running sidecar, and that an engine goes through it.
type Doctor struct {
	Address   string        `required:"" placeholder:"ADDRESS" help:"The sidecar's unix:///PATH or HOST:PORT, or embedded."`
	Tokenizer string        `placeholder:"T" help:"The model's tokenizer.json, folder or Hugging Face name, to compare with the sidecar's."`
	Device    string        `enum:"auto,cpu,cuda" default:"auto" help:"The device that the sidecar must serve: cpu, cuda, or auto for any."`
	Engine    string        `placeholder:"URL" help:"The base URL of a running vLLM or SGLang, such as http://localhost:8000/v1."`
	APIKey    string        `name:"api-key" placeholder:"KEY" help:"The engine's API key, if it has one."`
	Timeout   time.Duration `default:"30s" env:"LOGITGATE_COMMAND_TIMEOUT" help:"How long each check may take."`

	Access access.ClientFlags `embed:"" group:"Access over TCP"`
}

// Run runs the command.
func (d *Doctor) Run() error { return d.run(os.Stdout, os.Stderr) }

func (d *Doctor) run(out, _ io.Writer) error {
	if err := embedded.Resolve(&d.Address); err != nil {
		return err
	}
	if _, _, err := access.Split(d.Address); err != nil {
		return fmt.Errorf("%w: --address: %w", ErrUsage, err)
	}
	credentials, err := d.Access.DialOptions()
	if err != nil {
		return err
	}
	list := &checklist{printer: newPrinter(out, io.Discard, 1), timeout: d.Timeout}
	var sidecar *doctor.Sidecar
	list.check("socket", func(ctx context.Context) (string, error) {
		sidecar, err = doctor.Connect(ctx, d.Address, credentials)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("logitgate %s answers at %s", sidecar.Version(), d.Address), nil
	})
	if sidecar == nil {
		return list.status(list.failed)
	}
	defer sidecar.Close()

	list.check("device", func(ctx context.Context) (string, error) { return sidecar.CheckDevice(ctx, d.Device) })
	if d.Tokenizer == "" {
		list.print("skipped", "vocabulary", "give --tokenizer")
	} else {
		list.check("vocabulary", func(ctx context.Context) (string, error) { return sidecar.CheckVocabulary(ctx, d.Tokenizer) })
	}
	if d.Engine == "" {
		list.print("skipped", "engine", "give --engine")
	} else {
		list.check("engine", func(ctx context.Context) (string, error) { return sidecar.CheckEngine(ctx, d.Engine, d.APIKey) })
	}
	return list.status(list.failed)
}

// A checklist runs checks, and prints a line for each.
type checklist struct {
	*printer
	timeout time.Duration // of each check
	failed  bool
}

func (c *checklist) check(name string, run func(context.Context) (string, error)) {
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	defer cancel()
	detail, err := run(ctx)
	if err != nil {
		c.failed = true
		c.print("FAILED", name, err.Error())
		return
	}
	c.print("ok", name, detail)
}

func (c *checklist) print(verdict, name, detail string) {
	shade := cmp.Or(map[string]colour{"ok": green, "FAILED": red}[verdict], yellow)
	c.linef(c.out, "%s%-12s%s", c.paint(shade, fmt.Sprintf("%-8s", verdict)), name, detail)
}
