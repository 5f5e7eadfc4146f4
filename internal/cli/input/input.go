// Package input reads the files that commands are given: documents, schemas, grammars and case files.
package input

import (
	"fmt"
	"io"
	"os"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/sidecar/warm"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/textfile"
)

// MaxSize leaves room for the largest schema and its tests, and keeps a model's weights out of memory.
const MaxSize = 64 << 20

// ReadFile returns the text of a file, without its byte-order mark.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return ReadAll(file)
}

// ReadAll is ReadFile for a file that is open, such as standard input.
func ReadAll(file io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(content) > MaxSize {
		return "", fmt.Errorf("the file is larger than %d bytes", MaxSize)
	}
	return string(textfile.Decode(content)), nil
}

// ReadDocument reads a file of JSON or YAML. Its content decides which, so that a pipe can carry either.
func ReadDocument(path string) (*jsonvalue.Value, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return jsonvalue.ParseJSONOrYAML(text)
}

// ReadSpecs returns the cases of a case file, or one case for a file that holds a schema or a grammar.
// A file that cannot be read gives one case, whose Err says why.
func ReadSpecs(path string, options grammar.Options) []casefile.Case {
	text, err := ReadFile(path)
	if err != nil {
		return []casefile.Case{{Err: err}}
	}
	return parseCases(path, text, options)
}

// ParseAllSpecs returns the specs in the text of a file, or the first error among them.
func ParseAllSpecs(path, text string, options grammar.Options) ([]grammar.Spec, error) {
	var specs []grammar.Spec
	cases := parseCases(path, text, options)
	for i, c := range cases {
		if c.Err != nil {
			return nil, warm.InCase(i, len(cases), c.Err)
		}
		specs = append(specs, c.Spec)
	}
	return specs, nil
}

func parseCases(path, text string, options grammar.Options) []casefile.Case {
	only := func(kind grammar.Kind, text string) []casefile.Case {
		return []casefile.Case{{Spec: grammar.Spec{Kind: kind, Text: text, Options: options}}}
	}
	switch extension(path) {
	case ".gbnf":
		return only(grammar.GBNF, text)
	case ".lark":
		return only(grammar.Lark, text)
	}
	document, err := jsonvalue.ParseJSONOrYAML(text)
	if err != nil {
		return []casefile.Case{{Err: err}}
	}
	if casefile.Holds(document) {
		return casefile.Read(document, options)
	}
	return only(grammar.JSONSchema, document.Compact())
}
