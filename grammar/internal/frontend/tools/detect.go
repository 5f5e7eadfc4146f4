package tools

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"logitgate/grammar/internal/frontend/structural"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/store/memo"
	"logitgate/internal/spec/chattemplate"
	"logitgate/internal/spec/refusal"
)

// templateBudget holds the verdicts on some hundreds of chat templates. A process usually sees one.
const templateBudget = 4 << 20

// A Recogniser compiles a grammar to a function that reports whether a text is a whole output of it.
type Recogniser func(cfg.Source) (accepts func(text string) bool, err error)

// A Detector reads tools specs, and finds the format of those that name none. It works on a chat template once,
// when the first such spec is compiled. It is safe for concurrent use.
type Detector struct {
	recognise Recogniser
	verdicts  memo.Table[string, func() (*format, error)] // by template
	account   *memo.Account
}

// NewDetector returns a detector that tries formats with a recogniser.
func NewDetector(recognise Recogniser) *Detector {
	d := &Detector{recognise: recognise}
	d.account = memo.NewPool(templateBudget).Open(func() { d.verdicts.Clear() })
	return d
}

// detect returns the built-in format in which a chat template writes calls.
func (d *Detector) detect(template string) (*format, error) {
	verdict := d.verdicts.Find(template)
	if verdict == nil {
		once := sync.OnceValues(func() (*format, error) { return d.search(template) })
		verdict = d.verdicts.Keep(d.account, template, &once, len(template))
	}
	f, err := (*verdict)()
	if err != nil {
		return nil, refusal.New(refusal.Malformed, refusal.At("/format"),
			`%v: set "format" to one of %s, or to a format object`, err, strings.Join(formatNames(), ", "))
	}
	return f, nil
}

func (d *Detector) search(source string) (*format, error) {
	if source == "" {
		return nil, errors.New("the tokenizer has no chat template")
	}
	template, err := chattemplate.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("the chat template cannot be read (%.200s)", err.Error())
	}
	var rendered bool
	var failure error
	for i, c := range conventions {
		p, err := c.probe(template)
		if i == 0 { // a template may well fail under the rarer ones
			failure = err
		}
		if p == nil {
			continue
		}
		rendered = true
		for _, f := range candidates(source, p) {
			if d.proves(f, p) {
				return f, nil
			}
		}
	}
	switch {
	case rendered:
		return nil, errors.New("the chat template writes calls in no known format")
	case failure != nil:
		return nil, fmt.Errorf("the chat template fails on a call (%.200s)", failure.Error())
	}
	return nil, errors.New("the chat template does not write calls")
}

// candidates returns the formats that are worth compiling for a probe, with the closest first. Formats may write
// calls alike and differ in the rest, such as their reasoning, and then the template's text decides.
func candidates(template string, p *probe) []*format {
	present := func(m structural.Marker) bool { return strings.Contains(template, m.Text) }
	absent := func(m structural.Marker) bool { return !present(m) }
	rendered := func(begin string) bool {
		_, middle, _ := cutAtName(begin)
		return strings.Contains(p.single, named(middle, probeCalls[0].name))
	}
	var found []*format
	for _, name := range formatNames() {
		f := builtins()[name]
		if slices.ContainsFunc(f.callBegin, rendered) && !slices.ContainsFunc(f.has, absent) && !slices.ContainsFunc(f.lacks, present) {
			found = append(found, f)
		}
	}
	closeness := func(f *format) int {
		if f.isParallel() == (p.parallel != "") {
			return 2*len(f.has) + 1
		}
		return 2 * len(f.has)
	}
	slices.SortStableFunc(found, func(a, b *format) int { return closeness(b) - closeness(a) })
	return found
}

// proves reports whether a format takes the calls of a probe as calls, and takes no broken one, even as free text.
func (d *Detector) proves(f *format, p *probe) bool {
	isCalls, err := d.compile(f, "required")
	if err != nil {
		return false
	}
	singles := p.outputs(p.single, probeCalls[0], f)
	if p.parallel != "" {
		if !slices.ContainsFunc(p.outputs(p.parallel, probeCalls[1], f), isCalls) {
			return false
		}
		// DeepSeek's own templates close the list of calls only after a second one.
		for _, output := range slices.Clone(singles) {
			for _, end := range f.callsEnd {
				singles = append(singles, output+fixedStart(end))
			}
		}
	}
	at := slices.IndexFunc(singles, isCalls)
	if at < 0 {
		return false
	}
	isOutput, err := d.compile(f, "auto")
	return err == nil && isOutput(singles[at]) && !slices.ContainsFunc(breakages, func(breakage [2]string) bool {
		return isOutput(strings.ReplaceAll(singles[at], breakage[0], breakage[1]))
	})
}

// compile returns the test for outputs with the probe's tools, in a format.
func (d *Detector) compile(f *format, choice string) (func(string) bool, error) {
	q, err := d.parse(fmt.Sprintf(`{"tools": %s, "tool_choice": %q, "reasoning": false}`, probeTools, choice), nil)
	if err != nil {
		return nil, err
	}
	q.format = f
	return d.recognise(q)
}
