package command

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"logitgate/internal/cli/display"
	"logitgate/internal/cli/fleet"
	"logitgate/internal/transport/access"
	pb "logitgate/proto/logitgate/v1"
)

// FleetFlags say which sidecars a command calls.
type FleetFlags struct {
	Address []string      `required:"" placeholder:"A" help:"A sidecar as unix:///PATH, HOST:PORT or embedded, or every address of a name as dns:///NAME:PORT. Repeatable."`
	Wait    bool          `help:"Wait for pods that are still starting, for a name to have --min-pods addresses, and in warm for a vocabulary."`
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
	Vocabulary string `json:"vocabulary,omitzero"`
	Waiting    bool   `json:"waiting,omitzero"` // for the first vocabulary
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
	line := pinLine{Pod: pod, Name: name, Vocabulary: pin.GetVocabulary(), Waiting: fleet.Waits(pin)}
	if pin != nil {
		origin := strings.ToLower(strings.TrimPrefix(pin.Origin.String(), "PIN_ORIGIN_"))
		line.Residence = &Residence{
			Origin: origin, GrammarIDs: pin.GrammarIds, States: pin.States, ResidentStates: pin.ResidentStates,
			Masks: pin.Masks, DeviceMasks: pin.DeviceMasks, Bytes: pin.Bytes, Partial: pin.Partial,
		}
	}
	return line
}

// A fleetReport prints what pods have answered, and notes whether anything has failed.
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
	r.linef(r.out, "%s %s", r.paint(red, "FAILED"), display.Printable(strings.Join(parts, ": ")))
}
