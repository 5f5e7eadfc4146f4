package vocab_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

func TestPartsGiveWhatLoadDoes(t *testing.T) {
	dir := t.TempDir()
	if err := testvocab.WriteSmall(dir); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(dir, "tokenizer.json"))
	if err != nil {
		t.Fatal(err)
	}
	want := testvocab.Small()
	named := vocab.Parts{TokenizerJSON: string(text), Stops: want.Stops(), LogitsWidth: want.LogitsWidth(), ChatTemplate: "{{ x }}"}
	plain := named
	plain.TokenizerJSON = ""
	for token := range int32(want.Size()) {
		plain.Tokens = append(plain.Tokens, want.Bytes(token))
		if id, added := want.Added(string(want.Bytes(token))); added && id == token {
			plain.Added = append(plain.Added, vocab.AddedToken{ID: id, Text: string(want.Bytes(id)), Special: want.IsControl(id)})
		}
	}

	for _, parts := range []vocab.Parts{named, plain} {
		got, err := vocab.FromParts(parts)
		if err != nil {
			t.Fatal(err)
		}
		for token := range int32(want.Size() + 1) {
			if !bytes.Equal(got.Bytes(token), want.Bytes(token)) || got.IsControl(token) != want.IsControl(token) {
				t.Fatalf("token %d is %q, and should be %q", token, got.Bytes(token), want.Bytes(token))
			}
		}
		_, hasMarker := got.Added(testvocab.Marker)
		if !hasMarker || !slices.Equal(got.Stops(), want.Stops()) || got.LogitsWidth() != want.LogitsWidth() ||
			got.TextFingerprint() != want.TextFingerprint() || got.ChatTemplate() != parts.ChatTemplate {
			t.Errorf("the marker, the stops, the width, the text fingerprint or the template differs")
		}
		if parts.TokenizerJSON != "" && (got.Fingerprint() != want.Fingerprint() || got.SplitsLikeModel() != want.SplitsLikeModel()) {
			t.Error("a tokenizer.json has lost its fingerprint or its split")
		}
	}
}

func TestPartsFindTheEndOfATurnOnlyIfAsked(t *testing.T) {
	for find, want := range map[bool][]int32{false: {1}, true: {1, 2}} {
		v, err := vocab.FromParts(vocab.Parts{
			Tokens: [][]byte{[]byte("a"), []byte("<eos>")}, Stops: []int32{1},
			Added:        []vocab.AddedToken{{ID: 2, Text: "<turn>", Special: true}},
			ChatTemplate: "{% for m in messages %}{{ m.content }}<turn>{% endfor %}", FindEndOfTurn: find,
		})
		if err != nil || !slices.Equal(v.Stops(), want) {
			t.Errorf("want the stops %v; the error is %v", want, err)
		}
	}
}

func TestBadPartsAreRefusedWithTheirCause(t *testing.T) {
	for want, change := range map[string]func(*vocab.Parts){
		"either":              func(p *vocab.Parts) { p.TokenizerJSON = "{}" },
		"no model.vocab":      func(p *vocab.Parts) { *p = vocab.Parts{TokenizerJSON: "{}"} },
		"tokenizer.json: ":    func(p *vocab.Parts) { *p = vocab.Parts{TokenizerJSON: "{"} },
		"unsupported decoder": func(p *vocab.Parts) { *p = vocab.Parts{TokenizerJSON: `{"model": {"vocab": {"a": 0}}}`} },
		"needs a stop token":  func(p *vocab.Parts) { p.Stops = nil },
		"stop token 2":        func(p *vocab.Parts) { p.Stops = []int32{2} },
		"stop token -1":       func(p *vocab.Parts) { p.Stops = []int32{-1} },
		"token id 2000000":    func(p *vocab.Parts) { p.Added = []vocab.AddedToken{{ID: 2e6}} },
		"2000000 logits":      func(p *vocab.Parts) { p.LogitsWidth = 2e6 },
		"chat template":       func(p *vocab.Parts) { p.ChatTemplate = strings.Repeat("a", 2e6) },
		"token 0 has 5000":    func(p *vocab.Parts) { p.Tokens[0] = make([]byte, 5000) },
		"together":            func(p *vocab.Parts) { p.Tokens = slices.Repeat([][]byte{make([]byte, 4000)}, 4500) },
		"no token matches":    func(p *vocab.Parts) { p.Tokens[0] = nil },
	} {
		parts := vocab.Parts{Tokens: [][]byte{[]byte("a"), []byte("</s>")}, Stops: []int32{1}}
		change(&parts)
		if _, err := vocab.FromParts(parts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAStrayIDIsRefusedBeforeThereIsRoomForIt(t *testing.T) {
	for _, text := range []string{
		`{"decoder": {"type": "ByteLevel"}, "model": {"vocab": {"a": 0, "b": 4000000}}}`,
		`{"decoder": {"type": "ByteLevel"}, "model": {"vocab": {"a": 0}}, "added_tokens": [{"id": 1000000, "content": "b"}]}`,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := vocab.FromParts(vocab.Parts{TokenizerJSON: text, Stops: []int32{0}})
		runtime.ReadMemStats(&after)
		if bytes := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "far from") || bytes > 8<<20 {
			t.Errorf("%s took %d bytes, and gives %v", text, bytes, err)
		}
	}
}
