// Package recipe turns a walk of the vocabulary into a mask.
//
// A walk does not set bits. It notes which summaries and trie nodes it allowed, and that short list is the mask's
// recipe. A hash of the recipe finds the mask if any grammar has made it before, without touching a token.
//
// Inside a string that is the last member of an object, say, the recipe is the summary of a plain string, which has
// most of the vocabulary, and then the few tokens such as "} that close both. Only its first use builds a mask.
package recipe

import (
	"slices"

	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// A Recipe is a list of changes to the empty set. It is reused from mask to mask, by one goroutine at a time.
type Recipe struct {
	steps []step
	names []uint64 // what identifies the changes, and is hashed in their place

	// Single tokens that are added in a row, or removed in a row, make one step. Such steps' tokens lie in singles.
	singles []int32
	run     int // how many of them the last step has

	// Scratch space for building a mask.
	words, other []uint32
	lists        *mask.Builder
}

// A step adds a dense mask, or else adds or removes a list of tokens.
type step struct {
	tokens []int32
	dense  *mask.Mask
	remove bool
}

// A name is one of these in its top bits, and a number in the rest.
const (
	ownTokens      uint64 = iota << 61 // the ID of a trie node
	removedSubtree                     // the ID of a trie node
	summary                            // the ID of a summary
	oneToken                           // a token
	removedToken                       // a token
	wholeMask                          // no number; the next two names are the ID of a mask
)

// Reset empties the recipe.
func (r *Recipe) Reset() {
	r.steps = r.steps[:0]
	r.names = r.names[:0]
	r.singles = r.singles[:0]
	r.run = 0
}

func (r *Recipe) note(name uint64, s step) {
	r.steps = work.Append(r.steps, s)
	r.names = work.Append(r.names, name)
	r.run = 0
}

// noteToken notes a change of one token, whose kind is oneToken or removedToken.
func (r *Recipe) noteToken(kind uint64, token int32) {
	remove := kind == removedToken
	if r.run == 0 || r.steps[len(r.steps)-1].remove != remove {
		r.steps = work.Append(r.steps, step{remove: remove})
		r.run = 0
	}
	r.names = work.Append(r.names, kind|uint64(token))
	r.singles = work.Append(r.singles, token)
	r.run++
	r.steps[len(r.steps)-1].tokens = r.singles[len(r.singles)-r.run:]
}

// Add allows the tokens that end at node.
func (r *Recipe) Add(node trie.Node) {
	tokens := node.Own()
	if len(tokens) == 1 {
		// Named by the token, it is the same step in whichever trie it was found.
		r.noteToken(oneToken, tokens[0])
	} else if len(tokens) > 1 {
		r.note(ownTokens|node.ID(), step{tokens: tokens})
	}
}

// AddTokens allows a few tokens.
func (r *Recipe) AddTokens(tokens []int32) {
	for _, token := range tokens {
		r.noteToken(oneToken, token)
	}
}

// RemoveTokens takes back a few tokens.
func (r *Recipe) RemoveTokens(tokens []int32) {
	for _, token := range tokens {
		// A step that changes nothing is left out, so that a recipe of one mask can stay that very mask.
		if only := r.onlyMask(); only == nil || only.Has(token) {
			r.noteToken(removedToken, token)
		}
	}
}

// onlyMask returns the mask that is the whole recipe, if there is one.
func (r *Recipe) onlyMask() *mask.Mask {
	if len(r.steps) != 1 {
		return nil
	}
	return r.steps[0].dense
}

// AddMask allows the tokens of a mask.
func (r *Recipe) AddMask(m *mask.Mask) {
	r.note(wholeMask, step{dense: m})
	id := m.ID()
	r.names = append(r.names, id[:]...)
}

// AddInside allows the tokens that stay inside a leaf.
func (r *Recipe) AddInside(s *leaf.Summary) {
	if s.Dense != nil || len(s.Sparse) > 0 {
		r.note(summary|s.ID, step{tokens: s.Sparse, dense: s.Dense})
	}
}

// Remove takes back the tokens at and below node.
func (r *Recipe) Remove(node trie.Node) {
	r.note(removedSubtree|node.ID(), step{tokens: node.All(), remove: true})
}

// buildWork returns what build takes, in the units of work.Budget.
func (r *Recipe) buildWork(size int) int {
	tokens := 0
	passes := 0 // over all the words
	for _, s := range r.steps {
		tokens += len(s.tokens)
		if s.dense != nil {
			passes++
		}
	}
	if passes > 0 {
		passes += 3 // to clear them, and to make a mask of them
	}
	return 100 + len(r.names) + tokens/4 + passes*size/10
}

// build follows the steps, for a mask of so many words.
func (r *Recipe) build(size int) *mask.Mask {
	if len(r.words) != size {
		r.words = make([]uint32, size)
		r.other = make([]uint32, size)
		r.lists = mask.NewBuilder(size)
	}
	if !slices.ContainsFunc(r.steps, func(s step) bool { return s.dense != nil }) {
		return r.buildFromLists()
	}
	words := r.words
	clear(words)
	var near *mask.Mask // the largest dense part, whose memory the result may share
	for _, s := range r.steps {
		switch {
		case s.dense != nil:
			s.dense.Fill(r.other)
			for i, word := range r.other[:len(words)] {
				words[i] |= word
			}
			if near == nil || s.dense.Count() > near.Count() {
				near = s.dense
			}
		case s.remove:
			for _, token := range s.tokens {
				words[uint32(token)/32] &^= 1 << (uint32(token) % 32)
			}
		default:
			for _, token := range s.tokens {
				words[uint32(token)/32] |= 1 << (uint32(token) % 32)
			}
		}
	}
	return mask.New(words, near)
}

// buildFromLists makes the usual new mask, which allows a few hundred tokens, without a pass over the vocabulary.
func (r *Recipe) buildFromLists() *mask.Mask {
	for _, s := range r.steps {
		if s.remove {
			r.lists.Forbid(s.tokens)
		} else {
			r.lists.Allow(s.tokens)
		}
	}
	return r.lists.Mask()
}
