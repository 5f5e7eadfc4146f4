package input

import (
	"errors"
	"iter"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/gateway/constraint"
	"logitgate/internal/sidecar/warm"
	"logitgate/internal/spec/bundle"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// A Case is a spec that stands alone, and knows where its parts were written.
type Case struct {
	casefile.Case
	file   string
	bundle *bundle.Bundle        // nil if the spec is as it was written
	noted  map[grammar.Note]bool // shared by the components of a document
}

// Specs yields the cases of a case file, or one case for a schema or a grammar, under the path. For an OpenAPI
// document it yields one for each component, under PATH#NAME. What cannot be read gives one case, whose Err says why.
func Specs(path string, options grammar.Options) iter.Seq2[string, []Case] {
	file, fragment := Split(path)
	return disk.specs(file, fragment, options)
}

var grammarKinds = map[string]grammar.Kind{".gbnf": grammar.GBNF, ".lark": grammar.Lark}

func (s source) specs(file, fragment string, options grammar.Options) iter.Seq2[string, []Case] {
	return func(yield func(string, []Case) bool) {
		if kind := grammarKinds[extension(file)]; kind != 0 && fragment == "" {
			text, err := s.given(file)
			yield(file, []Case{{Case: casefile.Case{Spec: grammar.Spec{Kind: kind, Text: text, Options: options}, Err: err}}})
			return
		}
		f, err := s.open(file)
		if err != nil {
			yield(file+fragment, failed(err))
			return
		}
		if fragment == "" && casefile.Holds(f.document) {
			yield(file, f.cases(options))
			return
		}
		noted := map[grammar.Note]bool{}
		for d := range f.documents(fragment) {
			c := Case{file: file, noted: noted}
			c.Spec = grammar.Spec{Kind: grammar.JSONSchema, Options: options}
			c.take(d.Bundle, d.Err)
			if !yield(d.Name, []Case{c}) {
				return
			}
		}
	}
}

func failed(err error) []Case { return []Case{{Case: casefile.Case{Err: err}}} }

// ReadCases returns the cases of a case file. One that has none gives one case, whose Err says why.
func ReadCases(path string, options grammar.Options) []Case {
	f, err := disk.open(path)
	if err != nil {
		return failed(err)
	}
	if cases := f.cases(options); len(cases) > 0 {
		return cases
	}
	return failed(errors.New("the file holds no case"))
}

func (f *openFile) cases(options grammar.Options) (cases []Case) {
	for _, written := range casefile.Read(f.document, options) {
		c := Case{Case: written, file: f.path, noted: map[grammar.Note]bool{}}
		hasSchemas := c.Spec.Kind == grammar.JSONSchema || c.Spec.Kind == grammar.Tools
		if c.Err == nil && hasSchemas {
			c.take(f.Link(c.Source))
		}
		cases = append(cases, c)
	}
	return cases
}

// take makes a bundle the text of the case's spec, or its error the case's.
func (c *Case) take(b *bundle.Bundle, err error) {
	if why, ok := errors.AsType[*bundle.Error](err); ok {
		err = &grammar.Error{Cause: grammar.Cause(why.Cause), Pointer: c.pointerTo(why.Place), Message: why.Message}
	}
	c.Err = err
	if err != nil {
		return
	}
	c.Spec.Text = b.Value.Compact()
	if b.Copied > 0 {
		c.bundle = b
	}
}

// pointerTo writes a place for a message. Inside a case of a case file, pointers start at its spec.
func (c Case) pointerTo(place bundle.Place) string {
	if c.Source != nil && place.File == c.file {
		if rest, inside := strings.CutPrefix(place.Pointer, c.Source.Pointer()+"/"); inside {
			return "/" + rest
		}
	}
	return place.From(c.file)
}

// PlaceError returns a refusal of the case's spec with its place as it was written, and any other error as it is.
func (c Case) PlaceError(err error) error {
	why, ok := err.(*grammar.Error) //nolint:errorlint // a wrapper has already quoted the pointer
	if !ok || c.bundle == nil || why.Pointer == "" {
		return err
	}
	placed := *why
	placed.Pointer = c.pointerTo(c.bundle.Locate(why.Pointer))
	return &placed
}

// PlaceNotes is PlaceError for notes. It leaves out those that another component of the document has had.
func (c Case) PlaceNotes(notes []grammar.Note) (placed []grammar.Note) {
	if c.bundle == nil {
		return notes
	}
	for _, note := range notes {
		note.Pointer = c.pointerTo(c.bundle.Locate(note.Pointer))
		if !c.noted[note] {
			c.noted[note] = true
			placed = append(placed, note)
		}
	}
	return placed
}

// SpecsOf returns the specs of cases, or the first error among them. With viaGateway, each schema is as the gateway
// passes it on, which is another grammar.
func SpecsOf(cases []Case, viaGateway bool) (specs []grammar.Spec, err error) {
	for i, c := range cases {
		if c.Err != nil {
			return nil, warm.InCase(i, len(cases), c.Err)
		}
		if viaGateway && c.Spec.Kind == grammar.JSONSchema && !c.Spec.Options.OpenObjects {
			c.Spec.Text = spelledClosed(c.Spec.Text)
		}
		specs = append(specs, c.Spec)
	}
	return specs, nil
}

// spelledClosed leaves a schema that is refused as it is, so that the refusal speaks of what was written.
func spelledClosed(text string) string {
	if _, err := schema.Parse(text); err != nil {
		return text
	}
	if closed, isPlain := constraint.SpellClosed(constraint.Unwrap(jsonvalue.MustParse(text))); isPlain {
		return closed.Compact()
	}
	return text
}
