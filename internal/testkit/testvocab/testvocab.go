// Package testvocab provides vocabularies for tests.
package testvocab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"logitgate/internal/testkit/corpus"
	"logitgate/vocab"
)

// The added tokens of the small vocabulary, which come last and in this order.
const (
	Marker    = "</think>"  // added, but not special: it matches as text
	Special   = "<|begin|>" // special, but not a stop token
	Stop      = "<|end|>"
	OtherStop = "<|end_of_turn|>"
)

// CorpusNames lists the tokenizers that Corpus loads.
var CorpusNames = []string{"llama3.1", "qwen3", "deepseek-v3", "gemma3"}

// Small returns a synthetic vocabulary with the awkward tokens of a real one.
// Token b is the byte b, for all 256 bytes.
func Small() *vocab.Vocabulary { return small() }

// DroppingSpace returns Small with a decoder that drops a leading space, as SentencePiece's does.
func DroppingSpace() *vocab.Vocabulary { return droppingSpace() }

var (
	small         = sync.OnceValue(func() *vocab.Vocabulary { return load(false) })
	droppingSpace = sync.OnceValue(func() *vocab.Vocabulary { return load(true) })
)

func load(dropsSpace bool) *vocab.Vocabulary {
	// Going through the files gives it the fingerprint of WriteSmall's folder.
	dir, err := os.MkdirTemp("", "testvocab")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := writeFolder(dir, dropsSpace); err != nil {
		panic(err)
	}
	v, err := vocab.Load(dir)
	if err != nil {
		panic(err)
	}
	// A model tokenizer reads its file on first use.
	if _, err := v.Encode(""); err != nil {
		panic(err)
	}
	return v
}

// WriteSmall writes Small into dir as a model folder. Its logits are padded to
// a multiple of 64.
func WriteSmall(dir string) error { return writeFolder(dir, false) }

func writeFolder(dir string, dropsSpace bool) error {
	type object = map[string]any
	ids := map[string]int{}
	add := func(name string) {
		if _, ok := ids[name]; !ok {
			ids[name] = len(ids)
		}
	}
	for b := range 256 {
		add(byteLevel(string([]byte{byte(b)})))
	}
	for _, token := range longTokens() {
		add(byteLevel(token))
	}
	// A name outside the byte-level alphabet is plain text, so these repeat
	// the bytes of earlier tokens.
	for _, name := range []string{" ", "\n", `": "`, "日本"} {
		add(name)
	}
	var added []object
	for _, name := range []string{Marker, Special, Stop, OtherStop} {
		add(name)
		added = append(added, object{
			"id": ids[name], "content": name, "special": name != Marker,
			"single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
		})
	}

	write := func(name string, content object) error {
		data, err := json.Marshal(content, json.Deterministic(true))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name), data, 0o644)
	}
	stage := object{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": true}
	decoder := stage
	if dropsSpace {
		strip := object{"type": "Strip", "content": " ", "start": 1, "stop": 0}
		decoder = object{"type": "Sequence", "decoders": []object{stage, {"type": "Fuse"}, strip}}
	}
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		write("tokenizer.json", object{
			"version": "1.0", "added_tokens": added, "pre_tokenizer": stage, "decoder": decoder,
			"model": object{"type": "BPE", "vocab": ids, "merges": []string{}, "ignore_merges": true},
		}),
		write("tokenizer_config.json", object{"eos_token": Stop, "tokenizer_class": "PreTrainedTokenizerFast"}),
		write("generation_config.json", object{"eos_token_id": []int{ids[Stop], ids[OtherStop]}}),
		write("config.json", object{"vocab_size": (len(ids)/64 + 1) * 64}),
	)
}

// byteLevel writes token in GPT-2's printable alphabet.
func byteLevel(token string) string {
	var name strings.Builder
	for _, b := range []byte(token) {
		switch r := rune(b); {
		case b <= ' ':
			name.WriteRune('Ā' + r)
		case 0x7F <= b && b <= 0xA0:
			name.WriteRune('ġ' + r - 0x7F)
		case b == 0xAD:
			name.WriteRune('Ń')
		default:
			name.WriteRune(r)
		}
	}
	return name.String()
}

var corpusTokenizers sync.Map // folder → func() (*vocab.Vocabulary, error)

// Corpus returns the named tokenizer of the folder LOGITGATE_CORPORA, loading
// it once. It skips the test when that variable is not set.
func Corpus(t testing.TB, name string) *vocab.Vocabulary {
	t.Helper()
	dir := corpus.TokenizerFolder(corpus.Root(t), name)
	load, _ := corpusTokenizers.LoadOrStore(dir, sync.OnceValues(func() (*vocab.Vocabulary, error) {
		return vocab.Load(dir)
	}))
	v, err := load.(func() (*vocab.Vocabulary, error))()
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// longTokens returns the tokens of more than one byte.
func longTokens() []string {
	tokens := strings.Fields(`
		{" {} {}, {"a {"a": {"name [" [] [], [[ [{ [{" [1 [- ]] ]} ], ]," ],[ }} }] }, }," },{ },{" }]} }}}
		": ":" ":"" ":[ ":[" ":[{" ":{ ":{" ":{} ":1 ":- ":true ":null ", "," ",{ "] "], "]} "} "}, "},{" "}} "}]
		"" "", "":  ,"  ,{ ,[ ,- :" :{ :[ :1 "a "a" "a": "b "id "name a" a", a": b" b":" e" s" s", ." .", )" !"
		true false null tr ue fal se nu ll true, true} false] null, null}
		00 000 01 001 007 10 100 1000 11 12 123 1234 15 19 20 200 2024 23 24 25 255 256 28 29 30 31 32 42 50 59 60 99 999
		02 03 04 05 06 07 08 09 -1 -0 -01 -12 0. .0 .00 .5 .25 0.5 1. 1.0 1e e1 e+ e- E+ E-1 e10 0, 1, 1] 1} 2," 0" 1" T0 :00 Z"
		\" \\ \/ \n \t \r\n \u \u00 \u0061 \u00e9 \ud83d \ude00 \ud83d\ude00 \ud \udc \x \", \"," \\" \n" n" u00 d83d
		aa aaa ab abc abcd ba bb bar baz cd foo id name na me age type value key item items the ing er on tion
		red green blue Hello world AB ABC Az a1 a_ _id a-b http :// .com @example @ex www. aaaaaaaaaaaaaaaa <| |> </ think
		é éé ü ß ñ é" "é 日 本 日本 語 € 😀 😀😀 a😀 😀"`)
	tokens = append(tokens,
		`": `, `": "`, `": [`, `": {"`, `", `, `", "`, `" :`, `" }`, `, `, `, "`, `: `, `}, {"`, `], "`,
		` "`, ` ""`, ` "a`, ` {`, ` {"`, ` {}`, ` }`, ` },`, ` [`, ` ["`, ` []`, ` ]`, ` ,`, ` :`, ` -`, ` 1`, ` 12`,
		" true", " false", " null", " a", " the", " name", " world", " é", "a b", "a ",
		"{\n", "[\n", "}\n", "]\n", ",\n", "\"\n", "\",\n", "\",\n  \"", "{\n  \"", "},\n", "\n}", "\n  }", "\": {\n", "a\n",
		"\n\n", "\r\n", "\t\t", " \n", "\n\t", "\x00\x00", "a\x7f",
		// Parts of characters, and bytes that are never UTF-8.
		"\xe6\x97", "\x97\xa5", "\xa5\xe6", "\xa5\"", "\xa9\",", "a\xc3", " \xc3", "\"\xe2", "\xe2\x82", "\x82\xac",
		"\xf0\x9f", "\xf0\x9f\x98", "\x98\x80", "\x9f\x98\x80", "\x80\xf0", "\xed\xa0", "\xed\x9f", "\xe0\x80",
		"\xf4\x8f", "\xf4\x90", "\xc0\x80", "\xff\xfe", "\u2028", "\u00a0", "\ufffd",
	)
	for _, width := range []int{2, 3, 4, 7, 8, 16, 40} {
		tokens = append(tokens, fmt.Sprintf("%*s", width, ""), fmt.Sprintf("\n%*s", width, ""))
	}
	return tokens
}
