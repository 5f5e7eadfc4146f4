package receipt

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"logitgate/grammar"
	pb "logitgate/proto/logitgate/v1"
)

// split adds a split to a field's enum, if the drawn token ruled out some of its members. The token was drawn at the
// given position, when the field's text was written. Each branch gathers the tokens that lead to the same members.
func (w *writer) split(f *field, written string, at grammar.JSONPosition, d draw) {
	members := f.enum.GetOptions()
	if len(members) == 0 || d.measured == nil || len(d.measured.alternatives) == 0 {
		return
	}
	syntax, inJSON := at.Syntax()
	membersAfter := func(token int32) []uint32 {
		if text := w.index.text(token); inJSON && len(text) > 0 {
			if part, ok := syntax.ValuePart(text); ok {
				return matching(members, written+string(text[part.From:part.To]), part.EndsNumber)
			}
		}
		return matching(members, written, at.InNumber()) // the token adds nothing to the value, and so ends a number
	}
	taken := membersAfter(d.token)
	if len(taken) == 0 || len(taken) == len(matching(members, written, false)) {
		return
	}

	// The alternatives' probabilities are among the allowed tokens, and a branch's is over the whole vocabulary.
	allowedMass := 1 - d.measured.mass()
	branches := []*pb.Branch{{Options: taken, Taken: true}}
	for _, alternative := range d.measured.alternatives {
		reached := membersAfter(alternative.Token)
		if len(reached) == 0 { // a number in another spelling than its plain one
			continue
		}
		i := slices.IndexFunc(branches, func(b *pb.Branch) bool { return slices.Equal(b.Options, reached) })
		if i < 0 {
			i = len(branches)
			branches = append(branches, &pb.Branch{Options: reached})
		}
		branches[i].Mass += float32(math.Exp(float64(alternative.Logprob)) * allowedMass)
	}
	slices.SortStableFunc(branches, func(a, b *pb.Branch) int { return cmp.Compare(b.Mass, a.Mass) })
	f.enum.Splits = append(f.enum.Splits, &pb.Split{Span: uint32(len(w.spans) - 1), Branches: branches})
}

// matching returns the indexes of the sorted members that begin with text, or that are it if it is whole.
func matching(members []string, text string, whole bool) (indexes []uint32) {
	first, _ := slices.BinarySearch(members, text)
	for i := first; i < len(members); i++ {
		if !strings.HasPrefix(members[i], text) || whole && members[i] != text {
			break
		}
		indexes = append(indexes, uint32(i))
	}
	return indexes
}
