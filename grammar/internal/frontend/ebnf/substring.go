package ebnf

import (
	"slices"
	"strings"
)

// Substring returns a node for any run of the chunks.
func (r *Reader) Substring(at int, chunks []string) *Node {
	r.meter.Spend(len(chunks))
	var text strings.Builder
	var cuts []int32
	for _, chunk := range chunks {
		if chunk != "" {
			cuts = append(cuts, int32(text.Len()))
			text.WriteString(chunk)
		}
	}
	return r.Node(Node{Op: Substring, At: at, Text: text.String(), Cuts: cuts})
}

// holdsSubstring reports whether a regular node is a Substring, or has one among its parts.
func (l *lowering) holdsSubstring(n *Node) bool {
	if n.Op != Reference {
		return n.Op == Substring || slices.ContainsFunc(n.Parts, l.holdsSubstring)
	}
	body := l.reader.named[n.Text].Body
	holds, known := l.quoting[body]
	if !known {
		holds = l.holdsSubstring(body)
		l.quoting[body] = holds
	}
	return holds
}
