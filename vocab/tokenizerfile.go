package vocab

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// tokenizerFile is the part of tokenizer.json that decides tokens' bytes.
type tokenizerFile struct {
	AddedTokens []addedToken `json:"added_tokens"`
	Decoder     decoderStep  `json:"decoder"`
	Model       struct {
		Vocab tokenNames `json:"vocab"`
	} `json:"model"`
}

type addedToken struct {
	ID      int32  `json:"id"`
	Content string `json:"content"`
	Special bool   `json:"special"`
}

// A decoderStep is a decoder of the tokenizers library, with the fields of all the types that are supported.
type decoderStep struct {
	Type        string        `json:"type"`
	Decoders    []decoderStep `json:"decoders"`
	Replacement string        `json:"replacement"`
	Content     string        `json:"content"`
	Start       int           `json:"start"`
	Scheme      string        `json:"prepend_scheme"`
	AddsSpace   *bool         `json:"add_prefix_space"` // older files have this in place of the scheme
	Pattern     struct {
		String string `json:"String"`
	} `json:"pattern"`
}

func (f *tokenizerFile) decoderSteps() []decoderStep {
	if f.Decoder.Type == "Sequence" {
		return f.Decoder.Decoders
	}
	return []decoderStep{f.Decoder}
}

// dropsLeadingSpace reports whether the decoder takes a space off the start of a text.
func (f *tokenizerFile) dropsLeadingSpace() bool {
	return slices.ContainsFunc(f.decoderSteps(), func(step decoderStep) bool {
		if step.Type == "Metaspace" {
			return step.Scheme != "never" && (step.AddsSpace == nil || *step.AddsSpace)
		}
		return step.Type == "Strip" && step.Content == " " && step.Start == 1
	})
}

// decoder returns the function from a token's name to its bytes.
func (f *tokenizerFile) decoder() (func(name []byte) []byte, error) {
	if len(f.Model.Vocab) == 0 {
		return nil, errors.New("not a tokenizer.json: it has no model.vocab")
	}
	var stages []func([]byte) []byte
	fused := false // the steps from here on see the whole text, and not single tokens
	for _, step := range f.decoderSteps() {
		switch {
		case step.Type == "ByteLevel":
			stages = append(stages, decodeByteLevel)
		case step.Type == "ByteFallback":
			stages = append(stages, decodeByteFallback)
		case step.Type == "Metaspace" && step.Replacement != "":
			stages = append(stages, replacer(step.Replacement, " "))
		case step.Type == "Replace" && step.Pattern.String != "":
			stages = append(stages, replacer(step.Pattern.String, step.Content))
		case step.Type == "Fuse":
			fused = true
		case step.Type == "Strip" && fused:
			// It trims the whole text's ends, and so changes no token.
		default:
			return nil, fmt.Errorf("unsupported decoder (%s): only byte-level and SentencePiece tokens have exact bytes",
				cmp.Or(step.Type, "none"))
		}
	}
	return func(name []byte) []byte {
		for _, stage := range stages {
			name = stage(name)
		}
		return name
	}, nil
}

func replacer(from, to string) func([]byte) []byte {
	old, replacement := []byte(from), []byte(to)
	return func(name []byte) []byte { return bytes.ReplaceAll(name, old, replacement) }
}

// decodeByteFallback turns a name such as <0x0A> into its byte.
func decodeByteFallback(name []byte) []byte {
	if len(name) == len("<0x0A>") && bytes.HasPrefix(name, []byte("<0x")) && name[5] == '>' {
		if decoded, err := hex.AppendDecode(nil, name[3:5]); err == nil {
			return decoded
		}
	}
	return name
}

// standsForItself reports whether byte-level BPE writes byte r as the rune r.
func standsForItself(r rune) bool {
	return '!' <= r && r <= '~' || 0xA1 <= r && r <= 0xFF && r != 0xAD
}

// shiftedBytes are the other bytes, written as U+0100 and up.
var shiftedBytes = func() (shifted []byte) {
	for b := range rune(256) {
		if !standsForItself(b) {
			shifted = append(shifted, byte(b))
		}
	}
	return shifted
}()

// decodeByteLevel undoes GPT-2's printable alphabet. As in the tokenizers
// library, a name with a character outside that alphabet is plain text.
func decodeByteLevel(name []byte) []byte {
	decoded := make([]byte, 0, utf8.RuneCount(name))
	for _, r := range string(name) {
		switch {
		case standsForItself(r):
			decoded = append(decoded, byte(r))
		case 0x100 <= r && int(r) < 0x100+len(shiftedBytes):
			decoded = append(decoded, shiftedBytes[r-0x100])
		default:
			return name
		}
	}
	return decoded
}

// tokenNames holds tokens by id, as tokenizer.json writes them.
type tokenNames [][]byte

func (names *tokenNames) set(id int64, name []byte) error {
	if id < 0 || id >= maxSize {
		return fmt.Errorf("token id %d is outside 0 to %d", id, maxSize-1)
	}
	if missing := int(id) + 1 - len(*names); missing > 0 {
		*names = append(*names, make(tokenNames, missing)...)
	}
	(*names)[id] = name
	return nil
}

// maxGaps bounds the ids that have no token, so that a stray id is refused before there is room for all below it.
const maxGaps = 1 << 16

// setAll is set for tokens in any order.
func (names *tokenNames) setAll(tokens []addedToken) error {
	end := len(*names) + len(tokens) + maxGaps
	for _, token := range tokens {
		if int(token.ID) >= end {
			return fmt.Errorf("token id %d is outside 0 to %d, and far from all others", token.ID, end-1)
		}
		if err := names.set(int64(token.ID), []byte(token.Content)); err != nil {
			return err
		}
	}
	return nil
}

// UnmarshalJSONFrom reads BPE's {name: id, ...} or Unigram's [[name, score], ...].
func (names *tokenNames) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	open, err := d.ReadToken()
	if err != nil {
		return err
	}
	read, end := readMember, jsontext.Kind('}')
	switch open.Kind() {
	case '{':
	case '[':
		read = readPiece
		end = ']'
	default:
		return errors.New("want an object or an array")
	}
	var tokens []addedToken
	for d.PeekKind() != end {
		token := addedToken{ID: int32(len(tokens))}
		if err := read(d, &token); err != nil {
			return err
		}
		tokens = append(tokens, token)
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	return names.setAll(tokens)
}

func readMember(d *jsontext.Decoder, token *addedToken) error {
	name, err := d.ReadToken()
	if err != nil {
		return err
	}
	token.Content = name.String()
	return json.UnmarshalDecode(d, &token.ID)
}

func readPiece(d *jsontext.Decoder, token *addedToken) error {
	var piece [2]any
	if err := json.UnmarshalDecode(d, &piece); err != nil {
		return err
	}
	name, ok := piece[0].(string)
	if !ok {
		return errors.New("want a piece and its score")
	}
	token.Content = name
	return nil
}
