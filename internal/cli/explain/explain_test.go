package explain

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	pb "logitgate/proto/logitgate/v1"
)

const ticket = `{"schemaName": "ticket", "threshold": 0.5, "ending": "ENDING_FINISHED", "tokens": 5,
 "values": {"mass": 0.9, "blockedText": "ship", "blockedMass": 0.7},
 "structure": {"mass": 0.3, "blockedText": "Sure", "blockedMass": 0.25},
 "spans": [{"text": "{\n", "field": 0, "structure": {"mass": 0.3, "blockedText": "Sure", "blockedMass": 0.25}},
  {"text": "\"id\":1,\"kind\":\"", "field": 0},
  {"text": "bug", "field": 2, "value": {"mass": 0.9, "blockedText": "ship", "blockedMass": 0.7}}, {"text": "\"}", "field": 2}, {}],
 "fields": [{"structure": {"mass": 0.3, "blockedText": "Sure", "blockedMass": 0.25}}, {"path": "/id", "text": "1"},
  {"path": "/kind", "text": "\"bug\"", "flagged": true, "value": {"mass": 0.9, "blockedText": "ship", "blockedMass": 0.7},
   "enum": {"options": ["\"billing\"", "\"bug\""], "outsideMass": 0.9,
    "splits": [{"span": 2, "branches": [{"options": [1], "mass": 0.075, "taken": true}, {"options": [0], "mass": 0.025}]}]}}]}`

const ticketText = `Receipt for ticket: finished, 5 tokens, threshold 50.0%

  │ {
  │ "id":1,"kind":"bug"}

Removed in all
  value     ██████████████████··  90.0%  blocked ‹ship› 70.0%
  structure ██████··············  30.0%  blocked ‹Sure› 25.0%

/kind = "bug"  FLAGGED
  value     ██████████████████··  90.0%  blocked ‹ship› 70.0%
  enum      "billing", "bug"
  at ‹bug›, the 10.0% left to the members was shared so:
    taken   ███████████████·····  75.0%  "bug"
            █████···············  25.0%  "billing"

(root)
  structure ██████··············  30.0%  blocked ‹Sure› 25.0%

Not listed: 1 field with under 5.0% removed.
`

var (
	style = regexp.MustCompile("\x1b\\[[0-9;]+m")
	tag   = regexp.MustCompile(`<[^>]*>`)
)

func parse(t *testing.T, text string) []*pb.Receipt {
	t.Helper()
	receipts, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return receipts
}

func asText(t *testing.T, colour bool, receipts ...*pb.Receipt) string {
	t.Helper()
	var out strings.Builder
	if err := WriteText(&out, receipts, colour); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func asPage(t *testing.T, receipts ...*pb.Receipt) string {
	t.Helper()
	var out strings.Builder
	if err := WritePage(&out, receipts); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func wantParts(t *testing.T, out string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(out, part) {
			t.Errorf("no %q in:\n%s", part, out)
		}
	}
}

func TestText(t *testing.T) {
	receipts := parse(t, ticket)
	if got := asText(t, false, receipts...); got != ticketText {
		t.Errorf("got:\n%s\nwant:\n%s", got, ticketText)
	}
	coloured := asText(t, true, receipts...)
	wantParts(t, coloured, "48;5;203mbug\x1b[0m", "48;5;153m{\x1b[0m\n")
	if style.ReplaceAllString(coloured, "") != ticketText {
		t.Errorf("colour changes the text:\n%s", coloured)
	}
}

func TestPageTellsValueFromStructure(t *testing.T) {
	wantParts(t, asPage(t, parse(t, ticket)...),
		`<mark class="value" style="--mass: 0.900">bug</mark><rt>ship</rt>`,
		`<mark class="structure" style="--mass: 0.300">{`+"\n</mark>", `class="flag"`, `<tr class="taken">`)
}

// saying returns a receipt that has the text in each of its strings.
func saying(text string) *pb.Receipt {
	removed := &pb.Removed{Mass: 0.5, BlockedText: text, BlockedMass: 0.5}
	splits := []*pb.Split{{Branches: []*pb.Branch{{Options: []uint32{0}, Mass: 0.5}}}}
	return &pb.Receipt{
		GrammarId: text, RequestId: text, SchemaName: text, Ending: pb.Ending_ENDING_FINISHED, Tokens: 2, Values: removed, Structure: removed,
		Spans:  []*pb.Span{{Text: text, Value: removed, Structure: removed, Field: new(uint32(0))}, {Text: text}},
		Fields: []*pb.Field{{Path: text, Text: text, Value: removed, Structure: removed, Enum: &pb.Enum{Options: []string{text}, Splits: splits}}},
	}
}

func TestModelTextStaysTextInThePage(t *testing.T) {
	const word = "WORD"
	plain := asPage(t, saying(word))
	for _, text := range []string{`</pre><script>alert(1)</script>`, `" onmouseover="alert(1)`, `'><img src=x>`, `<!--`, `&lt;{{.}}`} {
		page := asPage(t, saying(text))
		for _, markup := range []string{"<", ">", `"`, "'"} {
			if strings.Count(page, markup) != strings.Count(plain, markup) {
				t.Errorf("%s adds a %s to the page", text, markup)
			}
		}
		shown := func(page string) string { return html.UnescapeString(tag.ReplaceAllString(page, "")) }
		if shown(page) != strings.ReplaceAll(shown(plain), word, text) {
			t.Errorf("%s is not shown as it was written:\n%s", text, shown(page))
		}
	}
}

func TestControlCharactersAreSpelledOut(t *testing.T) {
	for text, spelled := range map[string]string{
		"\x1b[2J": `\x1b[2J`, "\x1b]0;title\a": `\x1b]0;title\a`, "\u009b31m": `\u009b31m`, "a\rb\b\x00\x7f": `a\rb\b\x00\x7f`,
		"\u202eabc\u2066": `\u202eabc\u2066`, "\u2028": `\u2028`, "é 日本 %s": "é 日本 %s",
	} {
		if got, want := asText(t, true, saying(text)), strings.ReplaceAll(asText(t, true, saying("WORD")), "WORD", spelled); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
		if asPage(t, saying(text)) != asPage(t, saying(spelled)) {
			t.Errorf("%q is not spelled out in the page", text)
		}
	}
	for line := range strings.Lines(asText(t, false, saying("\nforged"))) {
		if strings.HasPrefix(line, "forged") {
			t.Errorf("the model begins a line: %q", line)
		}
	}
}

func TestUnmeasuredIsNotZero(t *testing.T) {
	receipts := parse(t, `{"ending": "ENDING_FORCE_CLOSED", "tokens": 1, "unmeasuredTokens": 1,
		"spans": [{"text": "1", "unmeasured": true}], "fields": [{"text": "1", "enum": {"options": ["1"]}}]}`)
	for _, out := range []string{asText(t, false, receipts...), tag.ReplaceAllString(strings.Split(asPage(t, receipts...), "<body>")[1], "")} {
		wantParts(t, out, "never saw the logits of 1 token", "token budget closed it")
		if strings.Contains(out, "%") {
			t.Errorf("a figure in:\n%s", out)
		}
	}
}

func TestAbstentionAndDocuments(t *testing.T) {
	receipts := parse(t, `{"ending": "ENDING_ABSTAINED", "tokens": 1, "spans": [{"text": "{}["}, {"value": {"mass": 1}}],
		"fields": [{}, {"document": 1, "path": "/0", "value": {"mass": 1, "blockedToken": 7, "blockedMass": 0.9999}}]}`)
	wantParts(t, asText(t, false, receipts...), "{}["+endMark, "document 2: /0", "100.0%  blocked ‹token 7› >99.9%")
}

func TestAFlagBelowTheShadeHasItsFigure(t *testing.T) {
	receipts := parse(t, `{"ending": "ENDING_FINISHED", "tokens": 1, "threshold": 0.01, "spans": [{"text": "1"}],
		"fields": [{"flagged": true, "value": {"mass": 0.02, "blockedText": "x", "blockedMass": 0.015}}]}`)
	wantParts(t, asText(t, false, receipts...), "FLAGGED\n  value ", "2.0%  blocked ‹x› 1.5%")
}

func TestWithheldTextIsNoStopToken(t *testing.T) {
	r := parse(t, ticket)[0]
	for _, s := range r.Spans {
		s.Text = ""
	}
	for _, out := range []string{asText(t, false, r), tag.ReplaceAllString(asPage(t, r), "")} {
		if wantParts(t, out, "text was left out", strings.Repeat(withheldMark, 2)); strings.Contains(out, endMark) {
			t.Errorf("a stop token in:\n%s", out)
		}
	}
}

func TestLongValuesAndEnumsAreCut(t *testing.T) {
	r := saying(strings.Repeat("é", 200))
	r.Fields[0].Enum.Options = slices.Repeat([]string{"1"}, 100)
	wantParts(t, asText(t, false, r), " = "+strings.Repeat("é", maxCharacters)+"…\n", "1, and 92 more\n")
}

func TestFormsOfInput(t *testing.T) {
	const report = `{"receipts": [{"choice": 0, "receipt": ` + ticket + "}]}"
	one := parse(t, ticket)[0]
	want := asText(t, false, one, one)
	wantParts(t, want, "(1 of 2)", "(2 of 2)")
	for _, text := range []string{
		`{"receipts": [` + ticket + "," + ticket + "]}",
		`{"choices": [], "logitgate": ` + report + `} {"error": {"code": "abstained", "logitgate": ` + report + "}}",
		strings.ReplaceAll("\n"+ticket+"\n\n"+ticket+"\n", "\n", "\r\n"),
		strings.NewReplacer("blockedText", "blocked_text", `"tokens"`, `"later": 1, "tokens"`).Replace(ticket + ticket),
	} {
		if got := asText(t, false, parse(t, text)...); got != want {
			t.Errorf("%q gives:\n%s", text, got)
		}
	}
}

func TestBadInput(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(ticket, from, to, 1) }
	for text, cause := range map[string]string{
		" \n":               "the input is empty",
		ticket + "{":        "document 2 holds no receipt",
		"[]":                "document 1 holds no receipt",
		`{"logitgate": {}}`: "the gateway attached none",
		`{"logitgate": {"receipts": [{"missing": "a\u001b"}]}}`: `choice 0: a\x1b`,
		`{"choices": []}`:                        "neither a receipt nor a response that has one",
		edit("ENDING_FINISHED", "ENDING_LATER"):  "no known ending",
		edit(`"field": 2`, `"field": 3`):         "span 2 names field 3, of 3",
		edit(`"span": 2`, `"span": 5`):           "field 2 names span 5, of 5",
		edit(`"options": [1]`, `"options": [2]`): "field 2 names option 2, of 2",
		edit("0.075", `"NaN"`):                   "NaN is not between 0 and 1",
		edit("0.9", "-1"):                        "-1 is not between 0 and 1",
		edit("0.9", "9"):                         "9 is not between 0 and 1",
	} {
		var out strings.Builder
		receipts, err := Parse(text)
		if err == nil {
			err = WriteText(&out, receipts, true)
		}
		if err == nil || !strings.Contains(err.Error(), cause) || out.Len() > 0 {
			t.Errorf("got %v after %d bytes, want %q", err, out.Len(), cause)
		}
	}
}
