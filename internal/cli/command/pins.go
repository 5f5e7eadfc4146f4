package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"logitgate/internal/cli/display"
	"logitgate/internal/cli/fleet"
	pb "logitgate/proto/logitgate/v1"
)

// Pins lists or releases the pins of running sidecars.
type Pins struct {
	List    PinsList    `cmd:"" help:"Show what each sidecar holds."`
	Release PinsRelease `cmd:"" help:"Release pins, so that their grammars can be evicted."`
}

// PinsList shows what is resident.
type PinsList struct{ FleetFlags }

// Run runs the command. It returns ErrFindings if a pod is out of reach, or a file of its folder has failed.
func (l *PinsList) Run() error { return l.run(os.Stdout, os.Stderr) }

func (l *PinsList) run(out, messages io.Writer) error {
	return askFleet(&l.FleetFlags, out, messages, fleet.List, func(r *fleetReport, pod string, list *pb.ListPinsResponse) {
		if r.asJSON {
			for _, pin := range list.Pins {
				r.json(newPinLine(pod, pin.Name, pin))
			}
		} else {
			r.linef(out, "%s: %d pinned, in %s of %s%s",
				pod, len(list.Pins), inMiB(list.Bytes), inMiB(list.BudgetBytes), pinTable(list.Pins))
		}
		for _, failure := range list.Failures {
			r.fail(pinLine{Pod: pod, Name: failure.Name, Vocabulary: failure.Vocabulary, Error: failure.Message})
		}
	})
}

func inMiB(bytes uint64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

// pinTable returns lines that each follow a line break.
func pinTable(pins []*pb.Pin) string {
	if len(pins) == 0 {
		return ""
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(format string, cells ...any) { _, _ = fmt.Fprintf(table, "\n  "+format, cells...) } // a builder takes all
	row("NAME\tORIGIN\tSTATES\tRESIDENT\tMASKS\tON GPU\tMEMORY\tVOCABULARY")
	for _, pin := range pins {
		line := newPinLine("", pin.Name, pin)
		vocabulary := line.Vocabulary
		if line.Waiting {
			vocabulary = "none yet"
		}
		states := fmt.Sprint(line.States)
		if line.Partial {
			states += "+"
		}
		row("%s\t%s\t%s\t%d\t%d\t%d\t%s\t%.12s", display.Printable(line.Name), line.Origin, states,
			line.ResidentStates, line.Masks, line.DeviceMasks, inMiB(line.Bytes), display.Printable(vocabulary))
	}
	_ = table.Flush()
	return text.String()
}

// PinsRelease releases pins by name.
type PinsRelease struct {
	FleetFlags
	All   bool     `help:"Release every pin but those of a sidecar's --warm folder."`
	Names []string `arg:"" optional:"" name:"name" help:"Names as pins list shows them."`
}

// Run runs the command. It returns ErrFindings if a pod is out of reach, or could not release a name.
func (p *PinsRelease) Run() error { return p.run(os.Stdout, os.Stderr) }

func (p *PinsRelease) run(out, messages io.Writer) error {
	if p.All == (len(p.Names) > 0) {
		return fmt.Errorf("%w: give either names or --all", ErrUsage)
	}
	release := func(ctx context.Context, pins pb.PinServiceClient) ([]fleet.Released, error) {
		return fleet.Release(ctx, pins, p.Names, p.All)
	}
	return askFleet(&p.FleetFlags, out, messages, release, func(r *fleetReport, pod string, results []fleet.Released) {
		for _, result := range results {
			switch {
			case result.Err != nil:
				r.fail(pinLine{Pod: pod, Name: result.Name, Error: result.Err.Error()})
			case r.asJSON:
				r.json(pinLine{Pod: pod, Name: result.Name, Released: true})
			default:
				r.linef(out, "%s: released %s", pod, display.Printable(result.Name))
			}
		}
	})
}
