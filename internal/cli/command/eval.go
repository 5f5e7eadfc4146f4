package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"logitgate/internal/cli/eval"
	"logitgate/internal/cli/input"
	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
)

// Without a terminal, progress is a line for each of this many parts of a run.
const progressLines = 20

// Eval compares the gateway's modes, or models, on prompts whose answers are known.
type Eval struct {
	File        string        `arg:"" help:"JSON Lines: prompts with their schemas or tools, and what is expected."`
	Backend     []string      `required:"" placeholder:"URL" help:"The engine, such as http://localhost:8000. Give one for each model, if they are served apart."`
	Model       []string      `placeholder:"NAME" help:"The model, or several to compare (default: the one that each backend serves)."`
	Modes       []string      `placeholder:"MODE" help:"Any of off, strict, think-first, draft-first, soft and bare. The first is the baseline (default: all for one model, strict for several)."`
	Out         string        `default:"logitgate-eval" placeholder:"DIR" help:"The folder for report.html, and for the replies from which a run resumes (default: ${default})."`
	MaxTokens   int           `default:"1024" help:"The most tokens of each pass."`
	Temperature float64       `default:"0" help:"The sampling temperature."`
	Concurrency int           `default:"16" help:"How many requests are open at once."`
	Timeout     time.Duration `default:"10m" env:"LOGITGATE_COMMAND_TIMEOUT" help:"How long a request may take, with all its passes."`
	APIKey      string        `name:"api-key" placeholder:"KEY" help:"The backend's key. Its variable keeps it out of the list of processes."`
	Format      string        `placeholder:"NAME" help:"The model's tool-call format, as for the gateway. Without one, tools and a schema take two passes."`
	Reasoning   string        `enum:"backend,inline" default:"backend" help:"Whether the backend parses a model's reasoning, or leaves it inline in the content."`
	Policy      string        `placeholder:"FILE" help:"The gateway's policy, for its retries, aliases and rules."`
}

// Run evaluates until it is done, or until SIGINT or SIGTERM, and reports on what it has.
func (e *Eval) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	slog.SetLogLoggerLevel(slog.LevelError) // the report tells of failed requests, once
	return e.run(ctx, os.Stdout, os.Stderr)
}

func (e *Eval) run(ctx context.Context, out, messages io.Writer) error {
	if err := e.check(); err != nil {
		return fmt.Errorf("%w: %w", ErrUsage, err)
	}
	plan, err := e.plan(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(e.Out, 0o755); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	journal, err := eval.OpenJournal(filepath.Join(e.Out, "replies.jsonl"))
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	defer journal.Close()

	p := newPrinter(out, messages, 1)
	runner := eval.Runner{Journal: journal, Concurrency: e.Concurrency, Timeout: e.Timeout, Progress: e.progress(p)}
	report, err := runner.Run(ctx, plan)
	if err != nil {
		return err
	}
	var page strings.Builder
	path := filepath.Join(e.Out, "report.html")
	// The page comes first, since a closed pipe ends the process. It quotes prompts, so it is as private as the journal.
	err = report.HTML(&page)
	err = errors.Join(err, os.WriteFile(path, []byte(page.String()), 0o600))
	p.linef(out, "%s", strings.TrimSpace(report.Text()))
	if err != nil {
		return err
	}
	p.linef(messages, "The report is %s", path)
	if report.Gaps != "" {
		p.linef(messages, "Run the same command again to ask for what is missing.")
	}
	return p.status(report.Gaps != "")
}

func (e *Eval) check() error {
	switch {
	case len(e.Backend) == 0:
		return errors.New("--backend is empty")
	case len(e.Backend) > 1 && len(e.Model) > 1 && len(e.Backend) != len(e.Model):
		return fmt.Errorf("there are %d backends for %d models", len(e.Backend), len(e.Model))
	case e.MaxTokens < 1 || e.Concurrency < 1 || e.Timeout <= 0:
		return errors.New("--max-tokens, --concurrency and --timeout must be positive")
	case e.Temperature < 0 || math.IsNaN(e.Temperature) || math.IsInf(e.Temperature, 0):
		return errors.New("--temperature must be a number from 0 up")
	}
	for i, mode := range e.Modes {
		if _, err := policy.ParseMode(mode); err != nil && mode != eval.Bare {
			return fmt.Errorf("--modes: %w, or %s", err, eval.Bare)
		}
		if slices.Contains(e.Modes[:i], mode) {
			return fmt.Errorf("--modes has %s twice", mode)
		}
	}
	return nil
}

func (e *Eval) plan(ctx context.Context) (*eval.Plan, error) {
	plan := &eval.Plan{MaxTokens: e.MaxTokens, Temperature: e.Temperature}
	text, err := input.ReadFile(e.File)
	if err == nil {
		plan.Prompts, err = eval.ReadPrompts(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrUsage, e.File, err)
	}
	flags := Gateway{Format: e.Format, Reasoning: e.Reasoning, Policy: e.Policy, MaxBody: input.MaxSize / mebibyte}
	config, err := flags.config()
	if err != nil {
		return nil, err
	}
	plan.Settings, err = e.settings(config.Format)
	if err != nil {
		return nil, err
	}
	models, modes := max(len(e.Backend), len(e.Model)), e.Modes
	if len(modes) == 0 {
		modes = eval.DefaultModes(plan.Prompts, models)
	}
	seen := map[string]bool{}
	for i := range models {
		config.Backend = e.Backend[i%len(e.Backend)]
		backend, err := eval.NewBackend(config, e.APIKey)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUsage, err)
		}
		model, err := e.model(ctx, backend, i)
		if err != nil {
			return nil, err
		}
		name := model + " at " + backend.URL()
		if seen[name] {
			return nil, fmt.Errorf("%w: %q is given twice", ErrUsage, name)
		}
		seen[name] = true
		for _, mode := range modes {
			plan.Contenders = append(plan.Contenders, eval.Contender{Backend: backend, Model: model, Mode: mode})
		}
	}
	return plan, nil
}

func (e *Eval) model(ctx context.Context, backend *eval.Backend, i int) (string, error) {
	if len(e.Model) > 0 {
		return e.Model[i%len(e.Model)], nil
	}
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	return backend.Model(ctx)
}

// settings spells out what the gateway brings to a reply. Its wording may change with the release.
func (e *Eval) settings(format *jsonvalue.Value) (text string, err error) {
	if e.Policy != "" {
		text, err = input.ReadFile(e.Policy)
	}
	release, _, _ := strings.Cut(Version(), "-")
	settings := fmt.Appendf(nil, "%s %s %q ", release, e.Reasoning, text)
	if format != nil {
		settings = jsonvalue.AppendCompact(settings, format)
	}
	return string(settings), err
}

// progress moves the bar. Without a terminal it writes a line now and then.
func (e *Eval) progress(p *printer) func(done, total int) {
	var start time.Time
	return func(done, total int) {
		if start.IsZero() {
			start = time.Now()
			p.bar.ChangeMax(total)
			if done > 0 {
				p.linef(p.messages, "Reusing %d of %d replies from %s", done, total, e.Out)
			}
		} else if !isTerminal(p.messages) && done*progressLines/total > (done-1)*progressLines/total {
			p.linef(p.messages, "%d of %d requests after %v", done, total, time.Since(start).Round(time.Second))
		}
		_ = p.bar.Set(done) // the bar is decoration
	}
}
