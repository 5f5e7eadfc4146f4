// Package schemafile reads the schemas and tools in a file of any provider's dialect, for lint and translate.
//
// Those two speak about a file's text, where the engine needs only its meaning. So a File keeps the position of every
// value, and keeps identical subschemas apart. Read finds the schemas through package envelope, Parse reads one of
// them, and Parts answers questions about all the subschemas that apply to one value.
package schemafile

import (
	"cmp"

	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// maxTools is far more than a model can choose from, and keeps the comparison of all pairs quick.
const maxTools = 2000

// A File is what was found in a document. A bare schema is its only answer.
type File struct {
	envelope.Contents

	locations map[*jsonvalue.Value]location
}

// Read finds the schemas of a document, and leaves it to Parse to read them. Its errors are of type *refusal.Error.
func Read(document *jsonvalue.Value) (*File, error) {
	contents, err := envelope.Read(document, schema.Asserts)
	if err != nil {
		return nil, err
	}
	f := &File{Contents: contents, locations: map[*jsonvalue.Value]location{}}
	f.index(document, "")
	if f.Shape == envelope.Bare && isSchemaKind(document.Kind) {
		f.Answers = []envelope.Answer{{Source: document, Schema: document}}
	}
	if len(f.Tools)+len(f.Answers) == 0 {
		return nil, f.malformed(document, "the file holds no schema and no tool")
	}
	if len(f.Tools) > maxTools {
		return nil, f.malformed(f.Tools[maxTools].Source, "a file may have at most %d tools", maxTools)
	}
	for _, tool := range f.Tools {
		if tool.Name == "" {
			return nil, f.malformed(cmp.Or(tool.Source.Get("name"), tool.Source), "a tool needs a name, which is a string")
		}
	}
	return f, nil
}

func isSchemaKind(kind jsonvalue.Kind) bool {
	return kind == jsonvalue.Object || kind == jsonvalue.True || kind == jsonvalue.False
}

func (f *File) malformed(at *jsonvalue.Value, format string, args ...any) error {
	return refusal.New(refusal.Malformed, refusal.At(f.Pointer(at)), format, args...)
}
