package receipt

import (
	"bytes"
	"strings"

	"logitgate/grammar"
)

// This file is about arrays that may have no more items. The comma that the mask blocks there is punctuation, but a
// list has lost its tail. So it counts against the array's value.

// itemEnds are the texts with which a token can finish an item before its comma.
var itemEnds = []string{"", `"`, `}`, `"}`, `]`, `"]`}

// endOfLastItem returns the text that would finish the last item which an array may have, if one does at a position.
func endOfLastItem(at grammar.JSONPosition) (end string, isLast bool) {
	for _, end := range itemEnds {
		if end == "" && at.AwaitsValue() {
			continue // the array is empty
		}
		after, ok := at.Matcher().AfterText([]byte(end))
		if ok && !takesAny(after, ",") && takesAny(after, "]") {
			return end, true
		}
	}
	return "", false
}

// startingWith returns the tokens whose text begins with a prefix.
func (x *ValueIndex) startingWith(prefix string) []int32 {
	type key string
	if known, ok := x.lists.Load(key(prefix)); ok {
		return known.([]int32)
	}
	var tokens []int32
	for token := range int32(x.vocabulary.Size()) {
		if bytes.HasPrefix(x.text(token), []byte(prefix)) {
			tokens = append(tokens, token)
		}
	}
	x.lists.Store(key(prefix), tokens)
	return tokens
}

// overfullTokens returns the tokens that would begin one item too many after an entry.
func (l *Ledger) overfullTokens(e *entry, at grammar.JSONPosition) []int32 {
	if e.arrays == 0 || l.singleValue {
		return nil
	}
	end, isLast := endOfLastItem(at)
	if !isLast {
		return nil
	}
	return l.index.startingWith(end + ",")
}

// overfullArray returns the array to which a blocked token would have added one item too many, or nil.
func (w *writer) overfullArray(at grammar.JSONPosition, blocked int32) *field {
	text := w.index.text(blocked)
	if len(w.containers) == 0 || !bytes.Contains(text, []byte(",")) {
		return nil
	}
	end, isLast := endOfLastItem(at)
	depth := len(w.containers) - len(strings.TrimPrefix(end, `"`))
	if !isLast || depth < 1 || !bytes.HasPrefix(text, []byte(end+",")) {
		return nil
	}
	return w.containers[depth-1]
}
