package vocab_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"logitgate/vocab"
)

type files = map[string]string

const addedFlags = `"single_word": false, "lstrip": false, "rstrip": false, "normalized": false`

var byteLevelModel = files{
	"tokenizer.json": `{
		"added_tokens": [
			{"id": 6, "content": "<é>", "special": true, ` + addedFlags + `},
			{"id": 7, "content": "<a b>", "special": false, ` + addedFlags + `}],
		"normalizer": {"type": "Lowercase"},
		"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true},
		"decoder": {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true},
		"model": {"type": "BPE", "vocab": {"A": 0, "b": 1, "Ġ": 2, "Ab": 3, "bĠ": 4, "ÃĊ": 5}, "merges": ["A b"]}}`,
	"tokenizer_config.json": `{"eos_token": {"content": "<é>"}, "added_tokens_decoder": {"9": {"content": "<end>"}}}`,
}

var sentencePieceModel = files{
	"tokenizer.json": `{
		"added_tokens": [{"id": 0, "content": "</s>", "special": true, ` + addedFlags + `}],
		"normalizer": {"type": "Sequence", "normalizers": [
			{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
		"decoder": {"type": "Sequence", "decoders": [
			{"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"},
			{"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
		"model": {"type": "BPE", "byte_fallback": true, "merges": [["▁", "a"]],
			"vocab": {"</s>": 0, "<0x0A>": 1, "<0xZZ>": 2, "▁": 3, "a": 4, "▁a": 5, "aa": 6}}}`,
	"config.json": `{"eos_token_id": 0}`,
}

var unigramModel = files{
	"tokenizer.json": `{
		"added_tokens": [{"id": 0, "content": "</s>", "special": true, ` + addedFlags + `}],
		"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "add_prefix_space": true},
		"decoder": {"type": "Sequence", "decoders": [{"type": "Metaspace", "replacement": "▁"}, {"type": "ByteFallback"}]},
		"model": {"type": "Unigram", "unk_id": 0, "byte_fallback": true,
			"vocab": [["</s>", 0], ["<0xE2>", -9], ["▁a", -1], ["a", -1], ["aa", -8]]}}`,
	"tokenizer_config.json": `{"eos_token": "</s>"}`,
}

var tekkenModel = files{"tekken.json": `{
	"config": {"default_vocab_size": 5, "default_num_special_tokens": 3},
	"special_tokens": [{"rank": 0, "token_str": "[TOOL_CALLS]"}, {"rank": 1, "token_str": "</s>"}],
	"vocab": [{"rank": 0, "token_bytes": "YQ=="}, {"rank": 1, "token_bytes": "/w==", "token_str": null}, {"rank": 2, "token_bytes": "Yg=="}]}`,
}

var tiktokenModel = files{
	"tiktoken.model":        "\ufeff\r\nYQ== 0\r\n\r\n/yA= 1\r\n",
	"tokenizer_config.json": `{"added_tokens_decoder": {"2": {"content": "<a>", "special": true}}}`,
	"config.json":           `{"eos_token_id": 3}`,
}

// writeModel writes a model folder, in which later files replace earlier ones.
func writeModel(t *testing.T, layers ...files) string {
	t.Helper()
	dir := t.TempDir()
	for _, layer := range layers {
		for name, content := range layer {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	return dir
}

func load(t *testing.T, source string) *vocab.Vocabulary {
	t.Helper()
	v, err := vocab.Load(source)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestTokenBytes(t *testing.T) {
	for _, test := range []struct {
		model files
		want  []string
	}{
		{byteLevelModel, []string{"A", "b", " ", "Ab", "b ", "\xc3\n", "<é>", "<a b>", "", "<end>"}},
		{sentencePieceModel, []string{"</s>", "\n", "<0xZZ>", " ", "a", " a", "aa"}},
		{unigramModel, []string{"</s>", "\xe2", " a", "a", "aa"}},
		{tekkenModel, []string{"[TOOL_CALLS]", "</s>", "", "a", "\xff"}},
		{tiktokenModel, []string{"a", "\xff ", "<a>", ""}},
	} {
		v := load(t, writeModel(t, test.model))
		var got []string
		for token := range int32(v.Size()) {
			got = append(got, string(v.Bytes(token)))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("tokens are %q, want %q", got, test.want)
		}
	}
}

func TestTheDecoderTellsWhetherALeadingSpaceIsDropped(t *testing.T) {
	changed := func(model files, name, from, to string) files {
		model = maps.Clone(model)
		model[name] = strings.Replace(model[name], from, to, 1)
		return model
	}
	const metaspace = `"Metaspace", "replacement": "▁"}`
	for name, test := range map[string]struct {
		model files
		want  bool
	}{
		"byte-level":      {byteLevelModel, false},
		"tekken":          {tekkenModel, false},
		"Strip":           {sentencePieceModel, true},
		"Strip of none":   {changed(sentencePieceModel, "tokenizer.json", `"start": 1`, `"start": 0`), false},
		"configured away": {changed(sentencePieceModel, "tokenizer_config.json", "", `{"add_prefix_space": false}`), false},
		"Metaspace":       {unigramModel, true},
		"Metaspace never": {
			changed(unigramModel, "tokenizer.json", metaspace, `"Metaspace", "replacement": "▁", "prepend_scheme": "never"}`), false,
		},
	} {
		if got := load(t, writeModel(t, test.model)).DropsLeadingSpace(); got != test.want {
			t.Errorf("%s: DropsLeadingSpace is %t", name, got)
		}
	}
}

func TestStopsAndWidthComeFromEveryConfig(t *testing.T) {
	v := load(t, writeModel(t, byteLevelModel, files{
		"config.json":            `{"eos_token_id": null, "text_config": {"eos_token_id": 4, "vocab_size": 64}}`,
		"generation_config.json": `{"eos_token_id": [9, 6]}`,
	}))
	if !slices.Equal(v.Stops(), []int32{4, 6, 9}) || !v.IsControl(4) || v.LogitsWidth() != 64 {
		t.Errorf("stops %v, width %d", v.Stops(), v.LogitsWidth())
	}
	if token, ok := v.Added("<a b>"); !ok || token != 7 || v.IsControl(7) {
		t.Errorf("Added = %d, %v", token, ok)
	}
}

func TestAnAddedTokenWithARoleIsNoText(t *testing.T) {
	v := load(t, writeModel(t, byteLevelModel, files{"tokenizer_config.json": `{
		"eos_token": "<é>", "add_bos_token": true, "sep_token": null, "unk_token": "b", "padding_side": "<a b>",
		"pad_token": {"content": "<fill>"}, "boi_token": "<image>",
		"additional_special_tokens": ["<one>"], "extra_special_tokens": {"audio_token": "<audio>"},
		"added_tokens_decoder": {"8": {"content": "<mask>", "special": false}, "9": {"content": "<fill>"},
			"10": {"content": "<image>"}, "11": {"content": "<one>"}, "12": {"content": "<audio>"}}}`}))
	if want := []int32{6, 8, 9, 10, 11, 12}; !slices.Equal(v.Controls(), want) {
		t.Errorf("Controls = %v, want %v", v.Controls(), want)
	}
}

func TestFingerprintHashesNamesHoweverTheFilesAreEncoded(t *testing.T) {
	hash := sha256.New()
	for id, name := range []string{"</s>", "<0xE2>", "▁a", "a", "aa"} {
		hash.Write(append([]byte{byte(id), 0, 0, 0, byte(len(name)), 0, 0, 0}, name...))
	}
	windows := maps.Clone(unigramModel)
	for name, content := range windows {
		windows[name] = "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n") + "\r\n"
	}
	for _, model := range []files{unigramModel, windows} {
		if got, want := load(t, writeModel(t, model)).Fingerprint(), fmt.Sprintf("%x", hash.Sum(nil)); got != want {
			t.Errorf("Fingerprint = %s, want %s", got, want)
		}
	}
}

func TestLoadErrors(t *testing.T) {
	for want, fault := range map[string]files{
		"tokenizer.json: jsontext: unexpected EOF": {"tokenizer.json": `{"model": {"vocab": {"a": 0`},
		"no model.vocab":                  {"tokenizer.json": `{}`},
		"token id 99999999 is outside":    {"tokenizer.json": `{"model": {"vocab": {"a": 99999999}}}`},
		"unsupported decoder (WordPiece)": {"tokenizer.json": `{"decoder": {"type": "WordPiece"}, "model": {"vocab": {"a": 0}}}`},
		"no stop token":                   {"tokenizer_config.json": `{"eos_token": null}`},
		`"<x>" is not in the vocabulary`:  {"tokenizer_config.json": `{"eos_token": "<x>"}`},
		"eos_token_id 5 is outside":       {"config.json": `{"eos_token_id": [5]}`},
		"generation_config.json":          {"generation_config.json": `{"eos_token_id": "1"}`},
	} {
		_, err := vocab.Load(writeModel(t, unigramModel, fault))
		wantError(t, err, want)
	}
	_, err := vocab.Load(t.TempDir())
	wantError(t, err, "no tokenizer.json, tekken.json or tiktoken file in")

	for want, folder := range map[string]files{
		"a GGUF file's tokenizer cannot be read": {"model-q4.gguf": "GGUF"},
		"a SentencePiece model cannot be read":   {"tokenizer.model": "\n\x0e\n\x05<unk>\x15\x00"},
		"line 2: want a token in base64 and its": {"tiktoken.model": "YQ== 0\nb 1\n"},
		"the file is empty":                      {"tokenizer.json": "\n"},
		"no stop token":                          {"a.tiktoken": "YQ== 0\n"},
		"default_vocab_size":                     {"tekken.json": `{"vocab": [{"rank": 0, "token_bytes": "YQ=="}]}`},
		`"</s>" has the id of an ordinary one`:   {"tekken.json": strings.Replace(tekkenModel["tekken.json"], `"rank": 1, "token_str"`, `"rank": 3, "token_str"`, 1)},
	} {
		_, err := vocab.Load(writeModel(t, folder))
		wantError(t, err, want)
	}
}

func TestConfigsMayHoldWhatPythonWrites(t *testing.T) {
	v := load(t, writeModel(t, unigramModel, files{
		"config.json":           `{"time_step_limit": [-Infinity, Infinity], "x": NaN, "vocab_size": 8}`,
		"tokenizer_config.json": `{"model_max_length": Infinity, "eos_token": "</s>", "chat_template": "\" Infinity, NaN"}`,
	}))
	if v.LogitsWidth() != 8 || v.ChatTemplate() != `" Infinity, NaN` {
		t.Errorf("width %d, template %q", v.LogitsWidth(), v.ChatTemplate())
	}
}

func TestTheEndOfATurnStopsWithoutAGenerationConfig(t *testing.T) {
	const eos, end, closer = 0, 5, 6
	model := files{"tokenizer_config.json": `{"eos_token": "</s>", "added_tokens_decoder": {
		"5": {"content": "<end>", "special": true}, "6": {"content": "</text>", "special": true}}}`}
	each := func(after string) string { return "{% for m in messages %}{{ m.content }}" + after + "{% endfor %}" }
	for _, test := range []struct {
		template, generation string
		want                 []int32
	}{
		{each("<end>\n"), `{}`, []int32{eos, end}},
		{each("<end>\n") + "{{ eos_token }}", `{}`, []int32{eos, end}},
		{each("<end>\n"), `{"eos_token_id": 0}`, []int32{eos}},
		{each("</text>{{ eos_token }}"), `{}`, []int32{eos}},
		{each("{{ eos_token if loop.last else '<end>' }}"), `{}`, []int32{eos}},
		{each("\n"), `{}`, []int32{eos}},
		{"{% broken", `{}`, []int32{eos}},
	} {
		v := load(t, writeModel(t, unigramModel, model, files{"chat_template.jinja": test.template, "generation_config.json": test.generation}))
		if !slices.Equal(v.Stops(), test.want) || !v.IsControl(closer) {
			t.Errorf("%q with %s: stops %v, want %v", test.template, test.generation, v.Stops(), test.want)
		}
	}
}
