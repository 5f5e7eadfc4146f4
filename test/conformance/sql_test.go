package conformance

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

// sqliteParser prints each statement that SQLite cannot parse. A view is parsed whole, and its names are not looked up.
const sqliteParser = `
import json, sqlite3, sys
for statement in json.load(sys.stdin.buffer):
    try:
        sqlite3.connect(":memory:").execute("CREATE VIEW v AS " + statement)
    except (sqlite3.Error, sqlite3.Warning) as error:
        print(ascii(statement), error)
`

var sqlKinds = map[string]grammar.Kind{"sql.lark": grammar.Lark, "sql.gbnf": grammar.GBNF}

func readSQLExample(t *testing.T, name string) string {
	text, err := os.ReadFile("../../examples/sql/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestSQL(t *testing.T) {
	v := testvocab.Small()
	statements := strings.Split(strings.TrimSpace(readSQLExample(t, "queries.txt")), "\n")
	random := rand.New(rand.NewPCG(1, 1))
	written, draws := len(statements), 150
	if testing.Short() {
		draws = 30
	}
	grammars := map[string]*grammar.Grammar{}
	for _, name := range []string{"sql.lark", "sql.gbnf"} {
		g, err := compile(grammar.NewCompiler(v, 0), grammar.Spec{Kind: sqlKinds[name], Text: readSQLExample(t, name)})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		grammars[name] = g
		for range draws {
			statements = append(statements, randomSQL(t, v, g, random))
		}
	}
	for name, g := range grammars {
		for _, statement := range statements {
			if !acceptsBytes(g, statement) {
				t.Errorf("%s rejects %q", name, statement)
			}
		}
		for _, statement := range []string{"SELECTid;", "SELECT 1--1;", "SELECT from;", "SELECT 1FROM orders;", "SELECT (1;", "SELECT 1"} {
			if acceptsBytes(g, statement) {
				t.Errorf("%s accepts %q", name, statement)
			}
		}
	}
	for _, keyword := range []string{"JOIN", "WHERE", "GROUP", "ORDER", "LIMIT", "BETWEEN", "(SELECT"} {
		drawn := slices.ContainsFunc(statements[written:], func(s string) bool { return strings.Contains(s, keyword) })
		if !drawn && !testing.Short() { // a few draws may miss the rarer clauses
			t.Errorf("no random statement has %s", keyword)
		}
	}
	t.Run("SQLite", func(t *testing.T) {
		if _, err := exec.LookPath("python3"); err != nil {
			t.Skip("python3 is not installed")
		}
		const control = "SELECT FROM;" // shows that the parser does refuse
		input, _ := json.Marshal(append(statements, control))
		command := exec.Command("python3", "-c", sqliteParser)
		command.Stdin = strings.NewReader(string(input))
		output, err := command.CombinedOutput()
		if err != nil || !strings.HasPrefix(string(output), "'"+control) {
			t.Errorf("SQLite's refusals, of which only %q is expected: %v\n%s", control, err, output)
		}
	})
}

// acceptsBytes feeds text through the masks of the small vocabulary, a byte at a time.
func acceptsBytes(g *grammar.Grammar, text string) bool {
	m := g.Start()
	for _, b := range []byte(text) {
		allowed, err := m.Mask()
		if err != nil || !allowed.Has(int32(b)) {
			return false
		}
		if m, err = m.Advance(int32(b)); err != nil {
			return false
		}
	}
	return m.Accepting()
}

// randomSQL draws a statement through the masks. At first it leans toward keywords, and later toward what closes.
func randomSQL(t *testing.T, v *vocab.Vocabulary, g *grammar.Grammar, random *rand.Rand) string {
	const keywords, maxBytes = "ABDFGHIJLNOSW", 1 << 16
	var text []byte
	hurryAt := random.IntN(300)
	for m := g.Start(); !m.Accepting(); {
		allowed, err := m.Mask()
		if err != nil || allowed.Count() == 0 || len(text) > maxBytes {
			t.Fatalf("no way to the end after %.500q: %v", text, err)
		}
		liked := []string{keywords, keywords, keywords, ` '"`, ` '"`, ""}[random.IntN(6)]
		hurried := len(text) > hurryAt
		switch {
		case hurried && allowed.Has(0xC3): // only quoted text goes beyond ASCII
			liked = `'"`
		case hurried && (allowed.Has(';') || allowed.Has(')')):
			liked = ";)"
		case hurried:
			liked = "1AO " // a number, or the AND or ON that is owed
		}
		var preferred, others []int32
		for token := range int32(v.Size()) {
			if !allowed.Has(token) {
				continue
			} else if first := v.Bytes(token)[0]; strings.IndexByte(liked, first) >= 0 {
				preferred = append(preferred, token)
			} else if first != ';' {
				others = append(others, token)
			}
		}
		if len(preferred) == 0 {
			preferred = others
		}
		token := int32(';')
		if len(preferred) > 0 {
			token = preferred[random.IntN(len(preferred))]
		}
		text = append(text, v.Bytes(token)...)
		if m, err = m.Advance(token); err != nil {
			t.Fatalf("the mask allowed %q: %v", text, err)
		}
	}
	return string(text)
}
