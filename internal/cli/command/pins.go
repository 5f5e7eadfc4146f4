package command

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"logitgate/internal/cli/fleet"
	"logitgate/internal/transport/access"
	pb "logitgate/proto/logitgate/v1"
)

// FleetFlags say which sidecars a command calls.
type FleetFlags struct {
	Address []string      `required:"" placeholder:"A" help:"A sidecar as unix:///PATH or HOST:PORT, or every address of a name as dns:///NAME:PORT. Repeatable."`
	Wait    bool          `help:"Wait for pods that are still starting, and for a name to have --min-pods addresses."`
	MinPods int           `default:"1" placeholder:"N" help:"Fail if a dns:/// name has fewer addresses."`
	Timeout time.Duration `default:"10m" env:"LOGITGATE_COMMAND_TIMEOUT" help:"How long the whole command may take."`
	JSON    bool          `name:"json" help:"Print one line of JSON for each pod and pin."`
	access.ClientFlags

	lookupHost func(context.Context, string) ([]string, error) // nil for the system's resolver
}

func (f *FleetFlags) fleet() (*fleet.Fleet, error) {
	if len(f.Address) == 0 || f.Timeout <= 0 || f.MinPods < 1 {
		return nil, fmt.Errorf("%w: --address must not be empty, and --timeout and --min-pods must be above 0", ErrUsage)
	}
	for _, address := range f.Address {
		if err := fleet.CheckAddress(address); err != nil {
			return nil, fmt.Errorf("%w: --address: %w", ErrUsage, err)
		}
	}
	options, err := f.DialOptions()
	sidecars := &fleet.Fleet{Addresses: f.Address, DialOptions: options, Wait: f.Wait, MinPods: f.MinPods, LookupHost: f.lookupHost}
	if sidecars.LookupHost == nil {
		sidecars.LookupHost = net.DefaultResolver.LookupHost
	}
	return sidecars, err
}

// askFleet puts a question to all pods at once, and then reports their answers in order.
func askFleet[Answer any](f *FleetFlags, out, messages io.Writer,
	ask func(context.Context, pb.PinServiceClient) (Answer, error), report func(r *fleetReport, pod string, answer Answer),
) error {
	sidecars, err := f.fleet()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), f.Timeout)
	defer cancel()
	pods := sidecars.Pods(ctx)
	answers := make([]Answer, len(pods))
	failures := sidecars.Visit(ctx, pods, func(pod int, pins pb.PinServiceClient) (err error) {
		answers[pod], err = ask(ctx, pins)
		return err
	})
	r := &fleetReport{printer: newPrinter(out, messages, len(pods)), asJSON: f.JSON}
	for i, pod := range pods {
		if failures[i] != nil {
			r.fail(pinLine{Pod: pod.Address, Error: failures[i].Error()})
		} else {
			report(r, pod.Address, answers[i])
		}
	}
	return r.status(r.failed)
}

// A pinLine is about a pod, a file, or both.
type pinLine struct {
	Pod        string `json:"pod,omitzero"`
	Name       string `json:"name,omitzero"`
	*Residence `json:",inline"`
	Released   bool       `json:"released,omitzero"`
	Error      string     `json:"error,omitzero"`
	Notes      []noteLine `json:"notes,omitzero"`
}

type noteLine struct {
	Pointer string `json:"pointer"`
	Message string `json:"message"`
}

// Residence is what a pod holds of a pin. Pin in pins.proto explains the fields.
type Residence struct {
	Origin         string   `json:"origin"`
	GrammarIDs     []string `json:"grammar_ids"`
	States         uint32   `json:"states"`
	ResidentStates uint32   `json:"resident_states"`
	Masks          uint32   `json:"masks"`
	DeviceMasks    uint32   `json:"device_masks"`
	Bytes          uint64   `json:"bytes"`
	Partial        bool     `json:"partial"`
}

func newPinLine(pod, name string, pin *pb.Pin) pinLine {
	line := pinLine{Pod: pod, Name: name}
	if pin != nil {
		origin := strings.ToLower(strings.TrimPrefix(pin.Origin.String(), "PIN_ORIGIN_"))
		line.Residence = &Residence{origin, pin.GrammarIds, pin.States, pin.ResidentStates, pin.Masks, pin.DeviceMasks, pin.Bytes, pin.Partial}
	}
	return line
}

type fleetReport struct {
	*printer
	asJSON, failed bool
}

func (r *fleetReport) fail(line pinLine) {
	r.failed = true
	if r.asJSON {
		r.json(line)
		return
	}
	parts := slices.DeleteFunc([]string{line.Pod, line.Name, line.Error}, func(part string) bool { return part == "" })
	r.linef(r.out, "FAILED %s", printable(strings.Join(parts, ": ")))
}

// printable keeps a file's name, and what an error quotes, from breaking the line or steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || 0x7F <= r && r < 0xA0 {
			return '\uFFFD'
		}
		return r
	}, text)
}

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
	return askFleet(&l.FleetFlags, out, messages, listPins, func(r *fleetReport, pod string, list *pb.ListPinsResponse) {
		if r.asJSON {
			for _, pin := range list.Pins {
				r.json(newPinLine(pod, pin.Name, pin))
			}
		} else {
			r.linef(out, "%s: %d pinned, in %s of %s%s", pod, len(list.Pins), inMiB(list.Bytes), inMiB(list.BudgetBytes), pinTable(list.Pins))
		}
		for _, failure := range list.Failures {
			r.fail(pinLine{Pod: pod, Name: failure.Name, Error: failure.Message})
		}
	})
}

func listPins(ctx context.Context, pins pb.PinServiceClient) (*pb.ListPinsResponse, error) {
	return pins.ListPins(ctx, &pb.ListPinsRequest{})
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
	row("NAME\tORIGIN\tSTATES\tRESIDENT\tMASKS\tON GPU\tMEMORY")
	for _, pin := range pins {
		line := newPinLine("", pin.Name, pin)
		states := fmt.Sprint(line.States)
		if line.Partial {
			states += "+"
		}
		row("%s\t%s\t%s\t%d\t%d\t%d\t%s", printable(line.Name), line.Origin, states, line.ResidentStates, line.Masks, line.DeviceMasks, inMiB(line.Bytes))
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
	return askFleet(&p.FleetFlags, out, messages, p.release, func(r *fleetReport, pod string, lines []pinLine) {
		for _, line := range lines {
			line.Pod = pod
			if !line.Released {
				r.fail(line)
			} else if r.asJSON {
				r.json(line)
			} else {
				r.linef(out, "%s: released %s", pod, printable(line.Name))
			}
		}
	})
}

func (p *PinsRelease) release(ctx context.Context, pins pb.PinServiceClient) (lines []pinLine, err error) {
	response, err := pins.ReleasePins(ctx, &pb.ReleasePinsRequest{Names: p.Names, All: p.All})
	if err != nil {
		return nil, err
	}
	for _, name := range response.Released {
		lines = append(lines, pinLine{Name: name, Released: true})
	}
	missed := slices.DeleteFunc(slices.Clone(p.Names), func(name string) bool { return slices.Contains(response.Released, name) })
	if len(missed) == 0 {
		return lines, nil
	}
	left, err := listPins(ctx, pins)
	for _, name := range missed {
		line := pinLine{Name: name, Error: "nothing is pinned under this name"}
		if slices.ContainsFunc(left.GetPins(), func(pin *pb.Pin) bool { return pin.Name == name }) {
			line.Error = "the sidecar's --warm folder pins it; remove the file there"
		}
		lines = append(lines, line)
	}
	return lines, err
}
