package schema

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// corpusSchemas returns the text of the schemas in a corpus folder, by file.
func corpusSchemas(t testing.TB, folder string) map[string][]string {
	t.Helper()
	root := os.Getenv("LOGITGATE_CORPORA")
	if root == "" {
		t.Skip("LOGITGATE_CORPORA is not set")
	}
	schemas := map[string][]string{}
	seen := 0
	err := filepath.WalkDir(filepath.Join(root, folder), func(path string, _ fs.DirEntry, err error) error {
		if seen++; err != nil || filepath.Ext(path) != ".json" || testing.Short() && seen%20 != 0 {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		file, err := jsonvalue.Parse(string(text))
		if err != nil {
			return err
		}
		cases := file.Items
		if file.Kind == jsonvalue.Object {
			cases = append(cases, file)
		}
		for _, c := range cases {
			schemas[path] = append(schemas[path], string(jsonvalue.AppendCompact(nil, c.Get("schema"))))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return schemas
}

func TestCorporaAreRefusedOnlyForWhatTheyReferTo(t *testing.T) {
	for _, folder := range []string{"maskbench", "json-schema-test-suite"} {
		for path, texts := range corpusSchemas(t, folder) {
			for i, text := range texts {
				_, err := ParseLiterally(text)
				why, refused := errors.AsType[*refusal.Error](err)
				if !refused {
					continue
				}
				t.Logf("%s[%d]: %v", path, i, err)
				if why.Cause != refusal.Unsupported || !strings.HasSuffix(strings.ToLower(why.Pointer), "ref") {
					t.Errorf("%s[%d]: %v", path, i, err)
				}
			}
		}
	}
}

func BenchmarkParseMaskBench(b *testing.B) {
	files := corpusSchemas(b, "maskbench")
	size := 0
	for _, texts := range files {
		size += len(texts[0])
	}
	b.SetBytes(int64(size))
	for b.Loop() {
		for _, texts := range files {
			_, _ = Parse(texts[0]) // a refusal takes time too
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(files)), "µs/schema")
}
