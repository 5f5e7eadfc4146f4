// Package hostile holds specs and outputs that are made to cost too much: in a step, in a compile or in memory.
// The soak, the search for costly specs and the noisy-neighbour benchmark all draw on it.
//
// A [Shape] is one way to be costly, at any size. [Steps] lists those that compile and are costly to follow,
// [Compiles] those that are costly to compile, and [TooLarge] those that are past a stated limit:
//
//	for serial, shape := range hostile.Steps {
//		c := shape.Case(serial)
//		// Compile c.Spec, and take the tokens of c.Output through it.
//	}
package hostile

import (
	"strconv"
	"strings"

	"logitgate/client"
)

// A Case is a spec, and the start of an output that makes it costly.
type Case struct {
	Spec   *client.Spec
	Output string
	// Burst is how many tokens a step brings, as in a replay. With 0 they come one by one.
	Burst int
	// MaxTokens is the output's token budget, or 0.
	MaxTokens int
	// Honest says that a user could well want this, so it must be served in full.
	Honest bool
}

// A Shape makes cases of one kind.
type Shape struct {
	Name string
	Size int // at which it is known to be costly
	// Make returns a case of any size. The serial number sets its spec apart from those that a cache holds.
	Make func(size, serial int) Case
}

// Case returns the shape's case at its own size.
func (s Shape) Case(serial int) Case { return s.Make(s.Size, serial) }

// Next splits the tokens that are left of the output into those of the next step and the rest.
func (c Case) Next(tokens []int32) (step, rest []int32) {
	n := min(max(c.Burst, 1), len(tokens))
	return tokens[:n], tokens[n:]
}

// list joins n texts, with its index for the # in each.
func list(n int, text, separator string) string {
	return join(n, separator, func(i int) string { return strings.ReplaceAll(text, "#", strconv.Itoa(i)) })
}

func join(n int, separator string, part func(i int) string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = part(i)
	}
	return strings.Join(parts, separator)
}

// nest puts a text inside n pairs of brackets.
func nest(n int, open, inner, end string) string {
	return strings.Repeat(open, n) + inner + strings.Repeat(end, n)
}

// letters returns one of 2,600 sets of three letters.
func letters(i int) string {
	return string([]byte{'a' + byte(i%26), 'a' + byte((i+1+i/26%10)%26), 'a' + byte((i+11+i/260%10)%26)})
}

// prose returns n bytes of text with every letter in it, and nothing that JSON escapes.
func prose(n int) string {
	const sentence = "the quick brown fox jumps over a lazy dog while five wizards box and vex my judge "
	return strings.Repeat(sentence, n/len(sentence)+1)[:n]
}
