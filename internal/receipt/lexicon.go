package receipt

import (
	"sync"

	"logitgate/mask"
	"logitgate/vocab"
)

// A Lexicon knows which tokens of a vocabulary write a value, at each kind of place in JSON. It finds that out
// on first use, and is safe for concurrent use.
type Lexicon struct {
	vocabulary *vocab.Vocabulary
	writers    sync.Map // by lexer
}

// writers are the tokens that have a piece at one kind of place.
type writers struct {
	whole   []uint32 // those that are all piece, as a dense mask
	partial []partialWriter
}

type partialWriter struct {
	token int32
	piece
}

// NewLexicon does no work.
func NewLexicon(v *vocab.Vocabulary) *Lexicon { return &Lexicon{vocabulary: v} }

// text returns a token's bytes, and none for a control token.
func (x *Lexicon) text(token int32) []byte {
	if x.vocabulary.IsControl(token) {
		return nil
	}
	return x.vocabulary.Bytes(token)
}

// A piece never reaches past the innermost container, so the outer ones make no difference.
var anyArray, anyObject = &container{}, &container{object: true}

func (x *Lexicon) writersAt(l lexer) *writers {
	if l.container != nil && l.container.object {
		l.container = anyObject
	} else if l.container != nil {
		l.container = anyArray
	}
	return x.find(l, l.pieceOf)
}

// everyText is the writers of an output that is one value, and not JSON.
func (x *Lexicon) everyText() *writers {
	return x.find(nil, func(text []byte) (piece, bool) { return piece{to: len(text)}, true })
}

func (x *Lexicon) find(key any, pieceOf func([]byte) (piece, bool)) *writers {
	if known, ok := x.writers.Load(key); ok {
		return known.(*writers)
	}
	w := &writers{whole: make([]uint32, mask.Words(x.vocabulary.Size()))}
	for token := range int32(x.vocabulary.Size()) {
		text := x.text(token)
		if p, ok := pieceOf(text); !ok || len(text) == 0 {
			continue
		} else if p == (piece{to: len(text)}) {
			w.whole[token/32] |= 1 << (token % 32)
		} else {
			w.partial = append(w.partial, partialWriter{token, p})
		}
	}
	x.writers.Store(key, w)
	return w
}
