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
	"logitgate/internal/gateway"
	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
)

// Without a terminal, progress is a line for each of this many parts of a run.
const progressLines = 20

// Eval compares the gateway's modes, models, or an engine with and without logitgate, on prompts whose answers are known.
type Eval struct {
	File        string        `arg:"" help:"JSON Lines: prompts with their schemas or tools, and what is expected."`
	Backend     []string      `required:"" placeholder:"URL" help:"The engine, such as http://localhost:8000. Give one for each model, if they are served apart."`
	Without     string        `placeholder:"URL" help:"The same model on an engine without logitgate, to compare --backend with. It may be --backend itself, to see what the gateway adds."`
	Model       []string      `placeholder:"NAME" help:"The model, or several to compare (default: the one that each backend serves)."`
	Modes       []string      `placeholder:"MODE" help:"Any of off, strict, think-first, draft-first, soft and bare. The first is the baseline (default: all for one model, strict for several, bare and strict with --without)."`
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
	case e.Without != "" && max(len(e.Backend), len(e.Model)) > 1:
		return errors.New("--without compares one model on one --backend")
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
	if err == nil && e.Without == "" {
		err = eval.RequireExpected(plan.Prompts)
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
	if e.Without != "" {
		plan.Contenders, err = e.withAndWithout(ctx, config)
	} else {
		plan.Contenders, err = e.modelsInModes(ctx, config, plan.Prompts)
	}
	return plan, err
}

// withAndWithout returns the engine without logitgate, and then the backend in each mode.
func (e *Eval) withAndWithout(ctx context.Context, config gateway.Config) ([]eval.Contender, error) {
	with, err := e.backend(config, e.Backend[0])
	if err != nil {
		return nil, err
	}
	without, err := e.backend(config, e.Without)
	if err != nil {
		return nil, err
	}
	modes := e.Modes
	oneEngine := with.URL() == without.URL()
	switch {
	case oneEngine && slices.Contains(modes, eval.Bare):
		return nil, fmt.Errorf("%w: --without is --backend, so the mode bare would compare it with itself", ErrUsage)
	case len(modes) > 0:
	case oneEngine:
		modes = []string{string(policy.Strict)}
	default:
		modes = []string{eval.Bare, string(policy.Strict)}
	}
	model, err := e.model(ctx, with, 0)
	if err != nil {
		return nil, err
	}
	other, err := e.model(ctx, without, 0)
	if err != nil {
		return nil, err
	}
	if other != model {
		const message = "%w: --backend serves %q and --without serves %q; serve one model under one name on both"
		return nil, fmt.Errorf(message, ErrUsage, model, other)
	}
	contenders := []eval.Contender{{Backend: without, Model: model, Mode: eval.Bare, Without: true}}
	for _, mode := range modes {
		contenders = append(contenders, eval.Contender{Backend: with, Model: model, Mode: mode})
	}
	return contenders, nil
}

func (e *Eval) modelsInModes(ctx context.Context, config gateway.Config, prompts []*eval.Prompt) ([]eval.Contender, error) {
	var contenders []eval.Contender
	models, modes := max(len(e.Backend), len(e.Model)), e.Modes
	if len(modes) == 0 {
		modes = eval.DefaultModes(prompts, models)
	}
	seen := map[string]bool{}
	for i := range models {
		backend, err := e.backend(config, e.Backend[i%len(e.Backend)])
		if err != nil {
			return nil, err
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
			contenders = append(contenders, eval.Contender{Backend: backend, Model: model, Mode: mode})
		}
	}
	return contenders, nil
}

func (e *Eval) backend(config gateway.Config, url string) (*eval.Backend, error) {
	config.Backend = url
	backend, err := eval.NewBackend(config, e.APIKey)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUsage, err)
	}
	return backend, nil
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
	settings := fmt.Appendf(nil, "%s %s %q ", Version(), e.Reasoning, text)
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
