package jsonvalue

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"logitgate/internal/spec/refusal"
)

func mustParse(t *testing.T, text string) *Value {
	t.Helper()
	v, err := ParseJSONOrYAML(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return v
}

func TestParseKeepsOrderAndNumberText(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff\r\n{ \"b\": [1.50, -0, 1E+400],\r\n\t\"a\": {} }\n\n":    `{"b":[1.50,-0,1E+400],"a":{}}`,
		`["\u0061\/\ud83c\udf35", "\ud83c", "\udf35\u0041", "\u001f\n"]`: `["a/🌵","\ud83c","\udf35A","\u001f\n"]`,
		`{"a": 1, "b": 2, "\u0061": 3}`:                                  `{"a":3,"b":2}`,
		`[true, false, null, [], "한"]`:                                   `[true,false,null,[],"한"]`,

		"b: 0.10\na: [x, '1', ~, True, 0x1f, 1_000, .5, 2024-01-02, no]":                                                              `{"b":0.10,"a":["x","1",null,true,31,"1_000",0.5,"2024-01-02","no"]}`,
		"\ufeff# note\r\n\r\nbig: 123456789012345678901234567890\r\n200: ok\r\n":                                                      `{"big":123456789012345678901234567890,"200":"ok"}`,
		"# v\n%YAML 1.2\n---\n- [NO, on, 0b11, 1:30, '02134', !!str 007, 0, 0o17, -0x1, +1, 5., -.5e3, 1e3, +0.10000000000000000001]": `[["NO","on","0b11","1:30","02134","007",0,15,"-0x1",1,5.0,-0.5e3,1e3,0.10000000000000000001]]`,
		"a: &a {x: 1, y: 2}\nb: *a\nc: {y: 3, <<: [*a, {x: 4, z: 5}]}":                                                                `{"a":{"x":1,"y":2},"b":{"x":1,"y":2},"c":{"y":3,"x":1,"z":5}}`,
	} {
		if got := string(AppendCompact(nil, mustParse(t, text))); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestErrors(t *testing.T) {
	laughs := "a0: &a0 [" + strings.Repeat("ha", 50) + "]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct {
		text, want string
		tooLarge   bool
	}{
		{"{\n \"é\": 1,}", `line 2, column 9: expected a name in double quotes, found '}'`, false},
		{`[1 2]`, `column 4: expected ',' or ']'`, false},
		{`[01]`, `column 3`, false},
		{`[1.]`, `expected a digit`, false},
		{`["\d"]`, `invalid escape`, false},
		{"[\"\t\"]", `must be escaped`, false},
		{`["a`, `found the end of the text`, false},
		{"[\"\xff\"]", `column 3: the text is not valid UTF-8`, false},
		{`{} {}`, `expected the end of the text`, false},
		{strings.Repeat("[", 2*MaxDepth), `nested more than`, true},
		{"", `empty`, false},
		{"\ufeff\r\n// a ticket\r\n{\"a\": 1}", `line 2, column 1: JSON has no comments`, false},
		{`/* a ticket */ {"a": 1}`, `JSON has no comments`, false},
		{"```json\n{}\n```", `line 1, column 1: this is a Markdown fence`, false},
		{"~~~\n{}\n~~~", `Markdown fence`, false},
		{"a: 1\n---\nb: 2", `first YAML document`, false},
		{"enum: [02134, 10001]", `line 1, column 8: 02134 has a leading zero: put it in quotes`, false},
		{"a:\n\tb: 1", `line 2 has a tab`, false},
		{"a:\u00a01\nb: 2", `line 1 has a no-break space`, false},
		{"a: 089", `put it in quotes`, false},
		{"a: -01.5", `put it in quotes`, false},
		{"a: .inf", `line 1, column 4: .inf is not a JSON number`, false},
		{"a: !!binary aGk=", `no JSON form`, false},
		{"? [a]\n: b", `must be a scalar`, false},
		{"a: &a [*a]", `nested more than`, true},
		{laughs, `aliases expand`, true},
		{strings.Repeat("a", MaxYAMLSize+1), `limited`, true},
	} {
		_, err := ParseJSONOrYAML(c.text)
		if e, ok := errors.AsType[*refusal.Error](err); !ok || !strings.Contains(e.Error(), c.want) || (e.Cause == refusal.TooLarge) != c.tooLarge {
			t.Errorf("%.40q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestAppendPython(t *testing.T) {
	text := `{"a":[1.0,1e2,-0,-0.0,0.0001,0.00001,1e15,1e16,1.50,0.1e1,12345678901234567890,0.30000000000000004441,1e400,1e-400],"\u007f\u2028\b":{}}`
	want := `{"a": [1.0, 100.0, 0, -0.0, 0.0001, 1e-05, 1000000000000000.0, 1e+16, 1.5, 1.0, 12345678901234567890, ` +
		"0.30000000000000004, Infinity, 0.0], \"\u007f\u2028\\b\": {}}"
	if got := string(AppendPython(nil, mustParse(t, text))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEqual(t *testing.T) {
	var up, down string
	for i := range 2 * FewMembers {
		up, down = fmt.Sprintf(`%s"k%d":%[2]d,`, up, i), fmt.Sprintf(`"k%d":%[1]d.0,%s`, i, down)
	}
	for pair, want := range map[string]bool{
		`[1, 10e-1]`: true, `[0, -0.0]`: true, `[{"a":1,"b":[2]}, {"b":[2.0],"a":1}]`: true,
		`[9007199254740993, 9007199254740992]`: false, `[0, false]`: false, `["1", 1]`: false,
		`[[1,2], [2,1]]`: false, `[{"a":1}, {"b":1}]`: false,
		`[{` + up + `"z":1}, {` + down + `"z":2,"z":1}]`: true,
		`[{` + up + `"z":1}, {` + down + `"y":1}]`:       false,
	} {
		if v := mustParse(t, pair); Equal(v.Items[0], v.Items[1]) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func TestPointer(t *testing.T) {
	if got := mustParse(t, `{"a/~": [0, {"": 1}]}`).Get("a/~").Items[1].Get("").Pointer(); got != "/a~1~0/1/" {
		t.Errorf("got %q", got)
	}
}

func FuzzParseAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-2.5e3,"\u00e9\ud83c\udf35\ud83c"],"a":null}`, `[1,]`, `-`, `"\u12"`, "a: &x [1]\nb: *x", "1\x00"} {
		f.Add(seed)
	}
	decode := func(text string) (value any, err error) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(&value)
		return value, err
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.TrimLeft(text, "\ufeff")
		if v, err := ParseYAML(text); err == nil && !json.Valid(AppendCompact(nil, v)) {
			t.Fatalf("YAML gave %s", AppendCompact(nil, v))
		}
		v, err := Parse(text)
		if e, ok := errors.AsType[*refusal.Error](err); ok && e.Cause == refusal.TooLarge {
			return
		}
		if (err == nil) != (json.Valid([]byte(text)) && utf8.ValidString(text)) {
			t.Fatalf("Parse says %v", err)
		}
		if err != nil {
			return
		}
		want, _ := decode(text)
		if got, err := decode(string(AppendCompact(nil, v))); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}
