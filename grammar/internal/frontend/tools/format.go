package tools

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"logitgate/grammar/internal/frontend/structural"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/toolformat"
)

const (
	// maxSpellings and maxSpellingSize bound the ways to begin a call, each of which is built for every tool.
	maxSpellings    = 8
	maxSpellingSize = 1024
)

// A format is how one family of models writes calls and answers. Several calls are written as
//
//	calls.begin  callBegin arguments callEnd  separator  callBegin arguments callEnd  calls.end
type format struct {
	has, lacks []structural.Marker // in the chat templates of its models
	triggers   []structural.Marker // what free text cannot contain

	reasoning struct {
		span
		inline bool // the markers also occur in prompts, where they say nothing of the output
	}
	preamble  span     // around text that comes before calls
	calls     span     // around all the calls
	separator string   // between two calls
	parallel  bool     // there may be several calls
	callBegin []string // any one of these, with the tool's name in it
	callEnd   string
	style     string // of the arguments

	textBegin, jsonBegin []string // what may come before an answer of each kind
}

// A span is the texts before and after something.
type span struct{ begin, end string }

// builtins holds, by name, the built-in formats that have a grammar.
var builtins = sync.OnceValue(func() map[string]*format {
	formats := map[string]*format{}
	for _, file := range toolformat.All() {
		if !file.HasGrammar() {
			continue
		}
		var r reader
		formats[file.Name] = r.format(file.Definition)
		if err := r.Err(); err != nil {
			panic(fmt.Sprintf("tools: the format %s: %v", file.Name, err))
		}
	}
	return formats
})

func formatNames() []string { return slices.Sorted(maps.Keys(builtins())) }

// detect returns the only built-in format that fits a chat template.
func detect(template string) (*format, error) {
	var fitting []string
	present := func(m structural.Marker) bool { return strings.Contains(template, m.Text) }
	absent := func(m structural.Marker) bool { return !present(m) }
	for _, name := range formatNames() {
		if f := builtins()[name]; !slices.ContainsFunc(f.has, absent) && !slices.ContainsFunc(f.lacks, present) {
			fitting = append(fitting, name)
		}
	}
	reason := "the chat template fits " + strings.Join(fitting, " and ")
	switch {
	case len(fitting) == 1:
		return builtins()[fitting[0]], nil
	case template == "":
		reason = "the tokenizer has no chat template"
	case len(fitting) == 0:
		reason = "the chat template fits no known format"
	}
	return nil, refusal.New(refusal.Malformed, refusal.At("/format"),
		`%s: set "format" to one of %s, or to a format object`, reason, strings.Join(formatNames(), ", "))
}

// format reads a format object: a built-in file, or a spec's own.
func (r *reader) format(v *jsonvalue.Value) *format {
	r.Object(v, "template", "reasoning", "triggers", "preamble", "calls", "call", "answer", "markup")
	f := &format{triggers: r.Texts(r.Need(v, "triggers"))}

	// Markup has no bearing on the grammar, but a slip in it should not pass unseen.
	for _, markers := range r.Object(v.At("markup"), toolformat.MarkupMembers...).AsMembers() {
		r.Texts(markers.Value.At())
	}

	template := r.Object(v.At("template"), "has", "lacks")
	f.has = r.Texts(template.At("has"))
	f.lacks = r.Texts(template.At("lacks"))

	if reasoning := r.Object(v.At("reasoning"), "start", "end", "inline"); reasoning != nil {
		f.reasoning.span = span{r.Trigger(r.Need(reasoning, "start")).Text, r.Trigger(r.Need(reasoning, "end")).Text}
		f.reasoning.inline = r.Bool(reasoning.At("inline"), false)
	}
	if preamble := r.Object(v.At("preamble"), "begin", "end"); preamble != nil {
		f.preamble = span{r.Trigger(r.Need(preamble, "begin")).Text, r.Trigger(r.Need(preamble, "end")).Text}
	}

	calls := r.Object(v.At("calls"), "begin", "separator", "end")
	f.calls = span{r.piece(calls.At("begin")), r.piece(calls.At("end"))}
	f.separator = r.piece(calls.At("separator"))
	f.parallel = calls.At("separator") != nil

	call := r.Object(r.Need(v, "call"), "begin", "style", "end")
	f.callBegin = r.spellings(r.Need(call, "begin"))
	f.callEnd = r.piece(call.At("end"))
	f.style = r.Word(call.At("style"), structural.StyleNames()...)

	answer := r.Object(v.At("answer"), "text", "json")
	f.textBegin = r.spellings(answer.At("text"))
	f.jsonBegin = r.spellings(answer.At("json"))

	for _, begin := range f.callBegin {
		if strings.Count(begin, toolformat.NamePlaceholder) != 1 {
			r.Fail(refusal.Malformed, call.At("begin"), "the begin of a call must hold %s once", toolformat.NamePlaceholder)
		} else if f.textBegin == nil { // so free text may come right before a call
			r.checkTriggers(v.At("triggers"), f, f.calls.begin+begin)
		}
	}
	return f
}

// checkTriggers makes sure that free text can neither hide a call nor blur where one begins.
func (r *reader) checkTriggers(at *jsonvalue.Value, f *format, begin string) {
	var triggers []string
	for _, trigger := range f.triggers {
		triggers = append(triggers, trigger.Text)
	}
	if !slices.ContainsFunc(triggers, func(trigger string) bool { return strings.HasPrefix(begin, trigger) }) {
		r.Fail(refusal.Malformed, at, "calls begin with %q, which starts with no trigger", begin)
	} else if overlaps := structural.Overlaps(triggers, begin); len(overlaps) > 0 {
		r.Fail(refusal.Malformed, at, "after the text %q, a trigger would overlap the begin of a call", overlaps[0])
	}
}

// piece reads a fixed text of a format.
func (r *reader) piece(v *jsonvalue.Value) string {
	text := r.String(v)
	if len(text) > maxSpellingSize {
		r.Fail(refusal.TooLarge, v, "the string has %d bytes; the limit is %d", len(text), maxSpellingSize)
	}
	return text
}

// spellings reads one string or a list of them.
func (r *reader) spellings(v *jsonvalue.Value) []string {
	if v == nil {
		return nil
	}
	if v.Kind != jsonvalue.Array {
		return []string{r.piece(v)}
	}
	if len(v.Items) == 0 || len(v.Items) > maxSpellings {
		r.Fail(refusal.Malformed, v, "expected 1 to %d strings, found %d", maxSpellings, len(v.Items))
		return nil
	}
	var texts []string
	for _, item := range v.Items {
		texts = append(texts, r.piece(item))
	}
	return texts
}
