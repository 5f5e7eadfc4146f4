// Package vocab gives the exact bytes of a tokenizer's tokens, and says which
// of them are control and stop tokens.
//
// A token's name is how tokenizer.json writes it, such as "Ġthe" or "<0x0A>".
// Its bytes are what it adds to an output: " the", or a line feed. A control
// token never matches as text, and a stop token is one that ends the output.
// An added token is one that the tokenizer lists apart from its model, such
// as </think>. It is a control token only if it is marked special, or stops.
package vocab

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// maxSize bounds token ids, so that a stray id cannot size every mask. It is
// sixteen times the largest vocabulary in common use.
const maxSize = 1 << 22

// maxPadding bounds the logits past the last token, where config.json states no more. Most models have a few
// hundred, and DeepSeek's first ones have 2,385.
const maxPadding = 4096

// A Vocabulary is immutable and safe for concurrent use.
type Vocabulary struct {
	text        []byte // all tokens' bytes, in id order
	offsets     []int  // token t is text[offsets[t]:offsets[t+1]]
	control     []bool
	controls    []int32
	stops       []int32
	added       map[string]int32 // by spelling
	width       int              // of the logits
	fingerprint string

	textFingerprint func() string // found on first use

	dropsLeadingSpace bool

	chatTemplate string
	addedLengths func() *[256][]int // measured on first use

	byBytes  func() []int32                     // the text tokens, sorted on first use
	tokenize func(text string) ([]int32, error) // the model's own split, or nil
}

// New returns the vocabulary in which token t has the bytes tokens[t]. Stop
// tokens are control tokens too, and there must be at least one.
func New(tokens [][]byte, control, stops []int32) (*Vocabulary, error) {
	if len(tokens) > maxSize {
		return nil, fmt.Errorf("%d tokens are more than the limit of %d", len(tokens), maxSize)
	}
	if len(stops) == 0 {
		return nil, errors.New("a vocabulary needs a stop token")
	}
	v := &Vocabulary{
		text:        slices.Concat(tokens...),
		offsets:     make([]int, len(tokens)+1),
		control:     make([]bool, len(tokens)),
		stops:       slices.Compact(slices.Sorted(slices.Values(stops))),
		added:       map[string]int32{},
		width:       len(tokens),
		fingerprint: fingerprint(tokens),
	}
	for id, token := range tokens {
		v.offsets[id+1] = v.offsets[id] + len(token)
		v.control[id] = len(token) == 0
	}
	for _, id := range slices.Concat(control, stops) {
		if !v.has(id) {
			return nil, fmt.Errorf("stop or control token %d is outside the vocabulary of %d tokens", id, len(tokens))
		}
		v.control[id] = true
		if len(tokens[id]) > 0 {
			v.added[string(tokens[id])] = id
		}
	}
	for id, isControl := range v.control {
		if isControl {
			v.controls = append(v.controls, int32(id))
		}
	}
	v.addedLengths = sync.OnceValue(v.measureAdded)
	v.textFingerprint = sync.OnceValue(v.hashText)
	v.byBytes = sync.OnceValue(v.sortTextTokens)
	return v, nil
}

// Size returns the highest token id plus one.
func (v *Vocabulary) Size() int { return len(v.control) }

// LogitsWidth returns the width of the model's logits as config.json gives it,
// or else Size. It often exceeds Size, and that padding is always masked. It
// falls short where the tokenizer has tokens that the model only reads.
func (v *Vocabulary) LogitsWidth() int { return v.width }

// MaxLogitsWidth returns the widest logits that padding explains. Wider ones are another model's.
// It is a whole number of the 32-bit words that masks have.
func (v *Vocabulary) MaxLogitsWidth() int {
	widest := max(v.width, v.Size()+maxPadding)
	return (widest + 31) / 32 * 32
}

// Bytes returns a token's exact bytes, or a control token's spelling. It is
// empty for an id that has no token. The caller must not change the result.
func (v *Vocabulary) Bytes(token int32) []byte {
	if !v.has(token) {
		return nil
	}
	end := v.offsets[token+1]
	return v.text[v.offsets[token]:end:end]
}

// IsControl reports whether token never matches as text: it is a special
// token, a stop token, or an id that has no token.
func (v *Vocabulary) IsControl(token int32) bool { return !v.has(token) || v.control[token] }

// Controls returns the ids below Size that IsControl holds for, in ascending order. The caller must not change them.
func (v *Vocabulary) Controls() []int32 { return v.controls }

// DropsLeadingSpace reports whether the tokenizer's decoder takes a space off the start of a text, as SentencePiece's
// does. Its model then begins the text "yes" with the token " yes".
func (v *Vocabulary) DropsLeadingSpace() bool { return v.dropsLeadingSpace }

// Stops returns the tokens that end an output, in ascending order.
func (v *Vocabulary) Stops() []int32 { return slices.Clone(v.stops) }

// Added returns the added token, special or not, with the given spelling.
// Control tokens count as added.
func (v *Vocabulary) Added(spelling string) (int32, bool) {
	token, ok := v.added[spelling]
	return token, ok
}

// Fingerprint identifies the mapping from ids to tokens. It is the SHA-256, in
// hex, of each token in id order: its id and its length in bytes, each as four
// little-endian bytes, and then the token. For Load that is the UTF-8 string
// that transformers' get_vocab gives; for New, the token's bytes.
func (v *Vocabulary) Fingerprint() string { return v.fingerprint }

// TextFingerprint is like Fingerprint, but is of the bytes of the tokens that match as text. So it does not depend on
// how a tokenizer names them.
func (v *Vocabulary) TextFingerprint() string { return v.textFingerprint() }

func (v *Vocabulary) hashText() string {
	tokens := make([][]byte, v.Size())
	for token := range int32(v.Size()) {
		if !v.IsControl(token) {
			tokens[token] = v.Bytes(token)
		}
	}
	return fingerprint(tokens)
}

// Footprint returns about how many bytes the vocabulary holds, without the model's tokenizer.
func (v *Vocabulary) Footprint() int64 {
	const perToken, perAdded = 8 + 1 + 8, 96 // an offset, a flag and a place in byBytes; an entry of a map
	bytes := cap(v.text) + perToken*v.Size() + 4*cap(v.controls) + len(v.chatTemplate)
	for spelling := range v.added {
		bytes += perAdded + len(spelling)
	}
	return int64(bytes)
}

func (v *Vocabulary) has(token int32) bool { return token >= 0 && int(token) < v.Size() }

func fingerprint(tokens [][]byte) string {
	hash := sha256.New()
	var record []byte
	for id, token := range tokens {
		if len(token) > 0 {
			record = binary.LittleEndian.AppendUint32(record[:0], uint32(id))
			record = binary.LittleEndian.AppendUint32(record, uint32(len(token)))
			record = append(record, token...)
			hash.Write(record)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}
