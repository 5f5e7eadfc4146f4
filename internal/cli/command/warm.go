package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"logitgate/grammar"
	"logitgate/internal/cli/fleet"
	"logitgate/internal/cli/input"
	"logitgate/internal/sidecar/warm"
	pb "logitgate/proto/logitgate/v1"
)

// Warm compiles, pins and precomputes grammars on running sidecars.
type Warm struct {
	FleetFlags
	OptionFlags
	ViaGateway bool     `help:"Pin each schema as the gateway passes it on, for requests that come through one."`
	Paths      []string `arg:"" name:"path" help:"Schemas, OpenAPI documents, .gbnf or .lark grammars, case files, or folders of them. FILE#NAME is one component."`
}

// Run runs the command. It returns ErrFindings if a file is not resident on every pod.
func (w *Warm) Run() error { return w.run(os.Stdout, os.Stderr) }

func (w *Warm) run(out, messages io.Writer) error {
	sidecars, err := w.fleet()
	if err != nil {
		return err
	}
	files, err := w.read()
	if err != nil {
		return err
	}
	requests := files.requests
	ctx, cancel := context.WithTimeout(context.Background(), w.Timeout)
	defer cancel()
	pods := sidecars.Pods(ctx)

	r := &fleetReport{printer: newPrinter(out, messages, max(1, len(pods)*len(requests))), asJSON: w.JSON}
	progress := &fleetProgress{printer: r.printer, files: len(requests), shown: map[string]int{}}
	outcomes := make([][]fleet.Outcome, len(pods))
	failures := sidecars.Visit(ctx, pods, func(pod int, pins pb.PinServiceClient) (err error) {
		outcomes[pod], err = sidecars.Push(ctx, pins, requests, func(done int) { progress.reach(pods[pod].Address, done) })
		return err
	})
	_ = r.bar.Finish() // the bar is decoration

	if !w.JSON {
		for _, request := range requests {
			r.notes(out, request.Name, files.notes[request.Name])
		}
	}
	for _, failure := range files.unusable {
		r.fail(failure)
	}
	for i, pod := range pods {
		if failures[i] != nil {
			r.fail(pinLine{Pod: pod.Address, Error: failures[i].Error()})
		} else {
			r.warmed(pod.Address, files, outcomes[i])
		}
	}
	return r.status(r.failed)
}

// fleetProgress moves the bar. A Job's log has none, so it gets a line for each tenth of a pod's files.
type fleetProgress struct {
	*printer
	files int

	mu    sync.Mutex
	shown map[string]int // by pod
}

// reach ignores the files that are done again after a pod's restart.
func (p *fleetProgress) reach(pod string, done int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if done <= p.shown[pod] {
		return
	}
	p.shown[pod] = done
	p.fileDone()
	if !isTerminal(p.messages) && 10*done/p.files > 10*(done-1)/p.files {
		p.linef(p.messages, "%s: %d of %d files done", pod, done, p.files)
	}
}

// warmFiles are the files of one call.
type warmFiles struct {
	requests []*pb.WarmRequest
	notes    map[string][]grammar.Note // by the name of a request
	cases    [][]input.Case            // of each request
	unusable []pinLine
}

// read reads the files.
func (w *Warm) read() (*warmFiles, error) {
	options, err := w.options()
	if err != nil {
		return nil, err
	}
	paths, names, err := w.list()
	if err != nil {
		return nil, err
	}
	all := &warmFiles{notes: map[string][]grammar.Note{}}
	added := map[string]bool{}
	for _, path := range input.WithoutParts(paths) {
		for name, cases := range input.Specs(path, options) {
			name = names[path] + strings.TrimPrefix(name, path) // which leaves a component's #NAME
			if added[name] {                                    // as one of its document's components, and by itself
				continue
			}
			added[name] = true
			if err := all.add(name, cases, w.ViaGateway); err != nil {
				all.unusable = append(all.unusable, pinLine{Name: name, Error: err.Error()})
			}
		}
	}
	return all, nil
}

// list returns the files, none twice, and their names. Each is named as within the folder that was given,
// or else by its base name.
func (w *Warm) list() (paths []string, names map[string]string, err error) {
	names = map[string]string{}
	named := map[string]string{}
	for _, given := range w.Paths {
		files, err := listFiles([]string{given}, input.SpecExtensions)
		if err != nil {
			return nil, nil, err
		}
		for _, path := range files {
			file, fragment := input.Split(path)
			name := filepath.Base(file) + fragment
			if within, err := filepath.Rel(given, path); err == nil && within != "." {
				name = within
			}
			path = filepath.Clean(file) + fragment
			if other, taken := named[name]; taken && other != path {
				const clash = "%w: %s and %s would both be pinned as %s; give a folder that holds both"
				return nil, nil, fmt.Errorf(clash, ErrUsage, other, path, name)
			}
			named[name] = path
			if names[path] == "" {
				names[path] = name
				paths = append(paths, path)
			}
		}
	}
	return paths, names, nil
}

// add makes the request for one pin, which is made whole or not at all.
func (f *warmFiles) add(name string, cases []input.Case, viaGateway bool) error {
	specs, err := input.SpecsOf(cases, viaGateway)
	if err != nil {
		return err
	}
	request, err := fleet.NewRequest(name, specs)
	if err != nil {
		return err
	}
	f.requests = append(f.requests, request)
	f.cases = append(f.cases, cases)
	f.notes[name] = warm.Notes(specs)
	if len(cases) == 1 {
		f.notes[name] = cases[0].PlaceNotes(f.notes[name])
	}
	return nil
}

// warmed reports on one pod: a line for each file in JSON, and otherwise its failures and its totals.
func (r *fleetReport) warmed(pod string, files *warmFiles, outcomes []fleet.Outcome) {
	var states, masks, onDevice uint32
	resident := 0
	for i, outcome := range outcomes {
		line := newPinLine(pod, files.requests[i].Name, outcome.Pin)
		for _, note := range files.notes[line.Name] {
			line.Notes = append(line.Notes, noteLine(note))
		}
		if outcome.Err != nil {
			line.Error = files.cases[i][0].PlaceError(outcome.Err).Error()
			r.fail(line)
			continue
		}
		resident++
		states += line.ResidentStates
		masks += line.Masks
		onDevice += line.DeviceMasks
		if r.asJSON {
			r.json(line)
		}
	}
	if r.asJSON {
		return
	}
	total := len(files.requests) + len(files.unusable)
	summary := fmt.Sprintf("%s: %d of %d files are resident, with %d states and %d masks", pod, resident, total, states, masks)
	if slices.ContainsFunc(outcomes, func(o fleet.Outcome) bool { return fleet.Waits(o.Pin) }) {
		summary = fmt.Sprintf("%s: %d of %d files will be warmed once an engine gives the sidecar a vocabulary", pod, resident, total)
	}
	if onDevice > 0 {
		summary += fmt.Sprintf(", %d of them on the GPU", onDevice)
	}
	if slices.ContainsFunc(outcomes, func(o fleet.Outcome) bool { return o.Pin.GetPartial() }) {
		summary += "; some grammars have more states than fit"
	}
	r.linef(r.out, "%s", summary)
}
