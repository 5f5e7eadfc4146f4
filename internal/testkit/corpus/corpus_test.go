package corpus

import (
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

func TestBothLayoutsAreRead(t *testing.T) {
	root := t.TempDir()
	t.Setenv(Variable, root)
	err := os.CopyFS(root, fstest.MapFS{
		MaskBench + "/a.json":                 {Data: []byte(`{"schema": {}, "tests": [{"data": 1, "valid": false}, {"data": [1,2], "valid": true}]}`)},
		TestSuite + "/LICENSE":                {},
		TestSuite + "/draft7/optional/b.json": {Data: []byte(`[{"schema": true}, {"schema": {"type": "null"}}]`)},
	})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for c := range All(t, "*") {
		got = append(got, c.Name()+" "+c.SchemaWithDraft()+" "+c.FirstValid())
	}
	want := []string{
		`draft7/optional/b.json[0] true `,
		`draft7/optional/b.json[1] {"$schema":"http://json-schema.org/draft-07/schema#","type":"null"} `,
		`a.json[0] {} [1, 2]`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := List(root, "tasks"); err == nil {
		t.Error("a missing corpus is no error")
	}
}
