package receipt

import (
	"cmp"
	"math"
	"slices"
	"strings"

	pb "logitgate/proto/logitgate/v1"
)

// split notes how the allowed mass was shared, if the turn's token ruled out members of the field's enum.
// Of the field's text, written came before the token.
func (w *writer) split(f *field, written string, at lexer, t turn) {
	options := f.enum.GetOptions()
	if len(options) == 0 || t.measure == nil || len(t.measure.alternatives) == 0 {
		return
	}
	leadsTo := func(token int32) []uint32 {
		text := w.lexicon.text(token)
		p, ok := at.pieceOf(text)
		if !ok || len(text) == 0 {
			return matching(options, written, at.mode == inNumber)
		}
		return matching(options, written+string(text[p.from:p.to]), p.endsNumber)
	}
	taken := leadsTo(t.token)
	if len(taken) == 0 || len(taken) == len(matching(options, written, false)) {
		return
	}
	branches := []*pb.Branch{{Options: taken, Taken: true}}
	for _, alternative := range t.measure.alternatives {
		members := leadsTo(alternative.Token)
		if len(members) == 0 { // a number in another spelling than its plain one
			continue
		}
		i := slices.IndexFunc(branches, func(b *pb.Branch) bool { return slices.Equal(b.Options, members) })
		if i < 0 {
			i = len(branches)
			branches = append(branches, &pb.Branch{Options: members})
		}
		branches[i].Mass += float32(math.Exp(float64(alternative.Logprob)) * (1 - t.measure.mass()))
	}
	slices.SortStableFunc(branches, func(a, b *pb.Branch) int { return cmp.Compare(b.Mass, a.Mass) })
	f.enum.Splits = append(f.enum.Splits, &pb.Split{Span: uint32(len(w.spans) - 1), Branches: branches})
}

// matching returns the indexes of the sorted options that begin with text, or that are it if it is whole.
func matching(options []string, text string, whole bool) (indexes []uint32) {
	i, _ := slices.BinarySearch(options, text)
	for ; i < len(options) && strings.HasPrefix(options[i], text) && (!whole || options[i] == text); i++ {
		indexes = append(indexes, uint32(i))
	}
	return indexes
}
