package command

import (
	"fmt"
	"io"
	"os"
	"time"

	"logitgate/internal/cli/casefile"
	"logitgate/internal/cli/input"
)

// Check runs unit tests of grammars through a tokenizer's real masks.
type Check struct {
	Tokenizer string `required:"" placeholder:"T" help:"A tokenizer.json, a model folder or a Hugging Face model name."`
	OptionFlags
	JSON    bool            `name:"json" help:"Print one JSON line for each case."`
	Timings bool            `help:"Time the first mask and each step, on one thread."`
	Stores  casefile.Stores `enum:"shared,empty,warmed" default:"shared" help:"What the compiler knows when a case starts: shared (what earlier cases left), empty, or warmed (as after logitgate warm)."`
	Paths   []string        `arg:"" name:"path" help:"Case files, or folders of them."`
}

// Run runs the command. It returns ErrFindings unless every case passes.
func (c *Check) Run() error { return c.run(os.Stdout, os.Stderr) }

func (c *Check) run(out, messages io.Writer) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	files, err := listFiles(c.Paths, input.DocumentExtensions)
	if err != nil {
		return err
	}
	vocabulary, err := loadVocabulary(c.Tokenizer)
	if err != nil {
		return err
	}
	runner := casefile.NewRunner(vocabulary, c.Stores)
	var quiet *quietRuntime
	if c.Timings {
		quiet = quietenRuntime()
		defer quiet.restore()
	}

	p := newPrinter(out, messages, len(files))
	var times timings
	var counts [casefile.AcceptsInvalid + 1]int
	total := 0
	for _, file := range files {
		for index, testCase := range input.ReadCases(file, options) {
			if c.Timings {
				quiet.collectIfDue()
			}
			result := runner.Run(testCase.Case)
			if c.Timings {
				times.add(result)
			}
			result.Notes = testCase.PlaceNotes(result.Notes)
			counts[result.Outcome]++
			total++
			c.report(p, file, index, testCase.Description, result)
			if p.err != nil {
				return p.err
			}
		}
		p.fileDone()
	}

	if !c.JSON {
		p.linef(out, "%d of %d cases pass; %d refused, %d rejects_valid, %d accepts_invalid", counts[casefile.Pass], total,
			counts[casefile.Refused], counts[casefile.RejectsValid], counts[casefile.AcceptsInvalid])
		if c.Timings {
			p.linef(out, "first mask: %s\nstep:       %s", summarize(times.firstMasks), summarize(times.steps))
			p.linef(out, "of those, first visits: %s", summarize(times.firstVisits))
			p.linef(out, "collecting garbage between cases, that of reading them too: %v", quiet.collecting.Round(time.Millisecond))
		}
	}
	return p.status(counts[casefile.Pass] < total)
}

type checkLine struct {
	File        string    `json:"file"`
	Index       int       `json:"index"`
	Outcome     string    `json:"outcome"`
	Detail      string    `json:"detail"`
	FirstMask   *float64  `json:"first_mask_us,omitzero"`
	Steps       []float64 `json:"step_us,omitzero"`
	FirstVisits []bool    `json:"first_visit,omitzero"`
	Warming     float64   `json:"warm_us,omitzero"`
}

func (c *Check) report(p *printer, file string, index int, description string, result casefile.Result) {
	if c.JSON {
		line := checkLine{File: file, Index: index, Outcome: result.Outcome.String(), Detail: result.Detail}
		if c.Timings {
			line.FirstMask = new(microseconds(result.FirstMask))
			line.FirstVisits = append([]bool{}, result.FirstVisits...)
			line.Warming = microseconds(result.Warming)
			line.Steps = make([]float64, len(result.Steps))
			for i, step := range result.Steps {
				line.Steps[i] = microseconds(step)
			}
		}
		p.json(line)
		return
	}
	if result.Outcome == casefile.Pass {
		return
	}
	if description != "" {
		description = fmt.Sprintf(" (%.60s)", description)
	}
	place := fmt.Sprintf("%s[%d]", file, index)
	p.linef(p.out, "%s%s: %s: %s", place, description, p.paint(red, result.Outcome.String()), result.Detail)
	p.notes(p.out, place, result.Notes)
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
