package conformance

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/randomwalk"
	"logitgate/internal/testkit/testvocab"
)

// publicVariable names a folder in which PyPI's lark, syncode and llama-cpp-python are unpacked.
const publicVariable = "LOGITGATE_PUBLIC_GRAMMARS"

const walksPerGrammar = 10

// publicRefusals gives the grammars that we refuse, by the end of their paths. llguidance refuses each of them too.
var publicRefusals = map[string]string{
	"grammars/common.lark":  "assertion in a terminal",
	"grammars/unicode.lark": "no rule named start",
	"grammars/lark.lark":    "assertion in a terminal",
	"grammars/python.lark":  "assertion in a terminal",
}

// embeddedGBNF finds the grammars that llama-cpp-python keeps as constants.
var embeddedGBNF = regexp.MustCompile(`(?ms)^(\w+_GBNF) = r"""(.*?)^"""`)

func publicGrammars(t *testing.T) map[string]grammar.Spec {
	root := os.Getenv(publicVariable)
	if root == "" {
		t.Skip(publicVariable + " is not set")
	}
	files := os.DirFS(root)
	specs := map[string]grammar.Spec{}
	err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		kind, isGrammar := map[string]grammar.Kind{".lark": grammar.Lark, ".gbnf": grammar.GBNF}[path.Ext(name)]
		if err != nil || !isGrammar && path.Base(name) != "llama_grammar.py" {
			return err
		}
		text, err := fs.ReadFile(files, name)
		if isGrammar {
			specs[name] = grammar.Spec{Kind: kind, Text: string(text)}
			return err
		}
		for _, match := range embeddedGBNF.FindAllStringSubmatch(string(text), -1) {
			specs[name+"/"+match[1]] = grammar.Spec{Kind: grammar.GBNF, Text: match[2]}
		}
		return err
	})
	if err != nil || len(specs) == 0 {
		t.Fatalf("no grammars in %s: %v", root, err)
	}
	return specs
}

func TestPublicGrammars(t *testing.T) {
	specs := publicGrammars(t)
	v := testvocab.Small()
	compiler := grammar.NewCompiler(v, 0)
	walked := 0
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		t.Run(name, func(t *testing.T) {
			g, err := compile(compiler, specs[name])
			for end, cause := range publicRefusals {
				if !strings.HasSuffix(name, end) {
					continue
				}
				if err == nil || !strings.Contains(err.Error(), cause) {
					t.Errorf("got %v, want a refusal for %q", err, cause)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			explorer := randomwalk.NewExplorer(v, g.Start(), specs[name], 1)
			for range walksPerGrammar {
				if _, err := explorer.Walk(); err != nil {
					t.Fatal(err)
				}
			}
			walked++
		})
	}
	t.Logf("%d of %d grammars compiled and were walked", walked, len(specs))
}
