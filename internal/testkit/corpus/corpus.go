// Package corpus reads the public corpora of schemas, from the folder that LOGITGATE_CORPORA names.
//
// A file of MaskBench holds one case, and a file of the JSON Schema Test Suite an array of them:
//
//	{"schema": {"type": "integer"}, "tests": [{"data": 1, "valid": true}]}
//
// Tests call [Sample] or [All], which skip them if there are no corpora. Programs call [List] and [Read].
package corpus

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// Variable is the environment variable that names the folder of the unpacked corpora.
const Variable = "LOGITGATE_CORPORA"

// The folder of each corpus.
const (
	MaskBench = "maskbench"
	TestSuite = "json-schema-test-suite"
)

// Drafts gives the meta-schema of each folder of the JSON Schema Test Suite.
var Drafts = map[string]string{
	"draft4":       "http://json-schema.org/draft-04/schema#",
	"draft6":       "http://json-schema.org/draft-06/schema#",
	"draft7":       "http://json-schema.org/draft-07/schema#",
	"draft2019-09": "https://json-schema.org/draft/2019-09/schema",
	"draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}

// A Case is a schema with instances that are known to be valid or not.
type Case struct {
	File   string // within its corpus, such as "draft7/ref.json"
	Index  int    // within its file
	Schema string // as compact JSON
	Tests  []Test
}

// A Test is an instance and the corpus's verdict on it.
type Test struct {
	Data  *jsonvalue.Value
	Valid bool
}

// Name tells a case from the others of its corpus, as in "draft7/ref.json[3]".
func (c Case) Name() string { return fmt.Sprintf("%s[%d]", c.File, c.Index) }

// SchemaWithDraft returns the schema with the $schema that the Test Suite leaves to the name of its folder.
func (c Case) SchemaWithDraft() string {
	folder, _, _ := strings.Cut(c.File, "/")
	uri, known := Drafts[folder]
	if !known || !strings.HasPrefix(c.Schema, `{"`) {
		return c.Schema
	}
	// A schema's own $schema comes later, and so wins.
	return `{"$schema":"` + uri + `",` + c.Schema[1:]
}

// FirstValid returns the text of the first valid instance, or "" if there is none.
func (c Case) FirstValid() string {
	for _, test := range c.Tests {
		if test.Valid {
			return test.Text()
		}
	}
	return ""
}

// Text returns the instance spaced as Python writes it, which is how MaskBench feeds it to an engine.
func (t Test) Text() string { return string(jsonvalue.AppendPython(nil, t.Data)) }

// TokenizerFolder returns the model folder of one of the corpora's tokenizers, such as "llama3.1".
func TokenizerFolder(root, name string) string { return filepath.Join(root, "tokenizers", name) }

// List returns the JSON files that match a pattern, or lie under a folder that does. They are sorted, and relative
// to root as the pattern is. To find none is an error.
func List(root, pattern string) ([]string, error) {
	corpora := os.DirFS(root)
	matches, err := fs.Glob(corpora, pattern)
	if err != nil {
		return nil, err
	}
	var paths []string
	collect := func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".json") {
			paths = append(paths, path)
		}
		return err
	}
	for _, match := range matches {
		if err := fs.WalkDir(corpora, match, collect); err != nil {
			return nil, err
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("no JSON file matches %s in %s", pattern, root)
	}
	return paths, nil
}

// Read returns the cases of a file that List gave.
func Read(root, path string) ([]Case, error) {
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		return nil, err
	}
	document, err := jsonvalue.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	values := document.Items
	if document.Kind != jsonvalue.Array {
		values = []*jsonvalue.Value{document}
	}

	_, file, _ := strings.Cut(path, "/")
	cases := make([]Case, len(values))
	for i, value := range values {
		schema := value.Get("schema")
		if schema == nil {
			return nil, fmt.Errorf("%s: case %d has no schema", path, i)
		}
		cases[i] = Case{File: file, Index: i, Schema: schema.Compact()}
		for _, test := range value.Get("tests").AsItems() {
			cases[i].Tests = append(cases[i].Tests, Test{Data: test.Get("data"), Valid: test.Get("valid").Is(jsonvalue.True)})
		}
	}
	return cases, nil
}
