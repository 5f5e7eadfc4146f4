package receipt

import (
	"slices"
	"sync"
	"unicode/utf8"

	"logitgate/grammar"
	"logitgate/mask"
	"logitgate/vocab"
)

// A ValueIndex lists the tokens of a vocabulary that would write part of a value, for each kind of position in JSON.
// No grammar plays a part in that. It makes each list on first use, and is safe for concurrent use.
type ValueIndex struct {
	vocabulary *vocab.Vocabulary
	lists      sync.Map // of *valueTokens, by grammar.JSONSyntax.String or by anyText; and those of startingWith
}

// anyText is the key of the list for an output that is not JSON.
type anyText struct{}

// valueTokens are the tokens that write part of a value at one kind of position. In a string of an object, abc lies
// wholly in the value, and abc"} partly.
type valueTokens struct {
	whole   []uint32 // as a dense mask
	plain   []uint32 // those of whole that are complete characters with no escape, which every free string takes
	partial []partialTokens
}

// partialTokens have the same text up to the end of their value part, so one look at the grammar serves them all.
// After a number, that is every token which begins with a blank.
type partialTokens struct {
	text   []byte
	part   grammar.ValuePart
	tokens []int32
}

// NewValueIndex returns an index with no lists yet.
func NewValueIndex(v *vocab.Vocabulary) *ValueIndex { return &ValueIndex{vocabulary: v} }

// text returns a token's bytes, and none for a control token.
func (x *ValueIndex) text(token int32) []byte {
	if x.vocabulary.IsControl(token) {
		return nil
	}
	return x.vocabulary.Bytes(token)
}

// textAt is text for a token that comes at a position, where it may lose a leading space.
func (x *ValueIndex) textAt(at grammar.JSONPosition, token int32) []byte {
	if x.vocabulary.IsControl(token) {
		return nil
	}
	return at.Matcher().Text(token)
}

func (x *ValueIndex) inJSON(syntax grammar.JSONSyntax) *valueTokens {
	return x.list(syntax.String(), syntax.ValuePart)
}

// inSingleValue is for an output that is one value, and not JSON. Every token with any text lies wholly in it.
func (x *ValueIndex) inSingleValue() *valueTokens {
	return x.list(anyText{}, func(text []byte) (grammar.ValuePart, bool) { return grammar.ValuePart{To: len(text)}, true })
}

func (x *ValueIndex) list(key any, valuePart func([]byte) (grammar.ValuePart, bool)) *valueTokens {
	if known, ok := x.lists.Load(key); ok {
		return known.(*valueTokens)
	}
	words := mask.Words(x.vocabulary.Size())
	list := &valueTokens{whole: make([]uint32, words), plain: make([]uint32, words)}
	type beginning struct {
		text string
		part grammar.ValuePart
	}
	places := map[beginning]int{} // in list.partial
	for token := range int32(x.vocabulary.Size()) {
		text := x.text(token)
		part, ok := valuePart(text)
		if !ok || len(text) == 0 {
			continue
		}
		if part == (grammar.ValuePart{To: len(text)}) {
			setBit(list.whole, token)
			if utf8.Valid(text) && !slices.Contains(text, '\\') {
				setBit(list.plain, token)
			}
			continue
		}
		key := beginning{string(text[:part.To]), part}
		place, known := places[key]
		if !known {
			place = len(list.partial)
			places[key] = place
			list.partial = append(list.partial, partialTokens{text: text[:part.To], part: part})
		}
		list.partial[place].tokens = append(list.partial[place].tokens, token)
	}
	x.lists.Store(key, list)
	return list
}

func setBit(words []uint32, token int32) { words[token/32] |= 1 << (token % 32) }
