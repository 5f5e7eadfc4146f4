package ebnf

import "strings"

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
