package server_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
)

// A referee follows one stream by the protocol's text. It keeps each sequence as a list of tokens, and finds
// every mask again from the start, with a compiler of its own.
type referee struct {
	*testing.T
	grammars  map[string]*grammar.Grammar
	sequences map[uint64]followed // without those that a failure has left in doubt
	buffers   map[uint32]*pb.Buffer
	table     []uint32
}

type followed struct {
	grammar               *grammar.Grammar // nil if unconstrained
	prompt, stops, tokens []int32
}

func newReferee(t *testing.T, grammars map[string]*grammar.Grammar) *referee {
	return &referee{T: t, grammars: grammars, sequences: map[uint64]followed{}, buffers: map[uint32]*pb.Buffer{}}
}

// after returns the mask that follows the sequence and some more tokens, and where that stands.
// The state is FAILED if the grammar forbids one of the tokens.
func (q followed) after(more ...int32) (*mask.Mask, pb.SequenceState) {
	v := testvocab.Small()
	stops, stopped := slices.Concat(v.Stops(), q.stops), false
	var at grammar.Matcher
	if q.grammar != nil {
		at = q.grammar.StartAfter(q.prompt)
	}
	for _, token := range slices.Concat(q.tokens, more) {
		stop, allowed := slices.Contains(stops, token), token >= 0 && int(token) < v.Size()
		if allowed && q.grammar != nil {
			if allowed = stop && at.Accepting(); !stop && !stopped {
				next, err := at.Advance(token)
				at, allowed = next, err == nil
			}
		}
		if stopped = stop; !allowed {
			return nil, pb.SequenceState_SEQUENCE_STATE_FAILED
		}
	}

	allowed, state := mask.Of(v.Size()), pb.SequenceState_SEQUENCE_STATE_FINISHED
	if !stopped {
		state = pb.SequenceState_SEQUENCE_STATE_ACCEPTING
	}
	if q.grammar == nil {
		every := make([]int32, v.Size())
		for token := range every {
			every[token] = int32(token)
		}
		return allowed.With(every, nil), state
	}
	if !stopped {
		allowed, _ = at.Mask()
	}
	if !at.Accepting() {
		return allowed.With(nil, stops), pb.SequenceState_SEQUENCE_STATE_OPEN
	}
	return allowed.With(stops, nil), state
}

// A roundTrip is a request and its response, with the shared file as it should be afterwards, and as it is.
type roundTrip struct {
	*pb.StepRequest
	response      *pb.StepResponse
	want, written []byte
}

func (r *referee) judge(request *pb.StepRequest, response *pb.StepResponse, before, after []byte) {
	e := roundTrip{request, response, slices.Clone(before), after}
	defer func() {
		if r.Failed() {
			r.Logf("request: %v\nresponse: %v", request, response)
		}
	}()
	r.judgeShape(e)
	if response.Error == nil {
		for _, id := range request.ReleaseBuffers {
			delete(r.buffers, id)
		}
		for _, buffer := range request.RegisterBuffers {
			r.buffers[buffer.Id] = buffer
		}
		r.updateTable(response.SlotUpdates)
		r.judgeRows(e)
	}
	if !bytes.Equal(e.want, e.written) {
		r.Fatal("the file differs from the logits with exactly the forbidden ones masked")
	}
}

func (r *referee) judgeShape(e roundTrip) {
	faults := []*pb.Error{e.response.Error}
	var failed, listed []uint32
	for _, failure := range e.response.RowErrors {
		faults, listed = append(faults, failure.Error), append(listed, failure.Row)
	}
	for _, fault := range faults {
		if fault != nil && (fault.Code == 0 || fault.Code == pb.ErrorCode_ERROR_CODE_INTERNAL || fault.Message == "") {
			r.Fatalf("an internal or unnamed error: %v", fault)
		}
	}
	for row, state := range e.response.States {
		if state == pb.SequenceState_SEQUENCE_STATE_FAILED {
			failed = append(failed, uint32(row))
		}
	}
	if !slices.Equal(failed, listed) {
		r.Fatalf("rows %v have failed, and rows %v have errors", failed, listed)
	}

	var want [4]int
	if e.response.Error == nil {
		want[0], want[1] = len(e.Sequences), len(e.DraftCounts)
		switch positions := len(e.Sequences) + len(e.DraftTokens); e.Action {
		case pb.Action_ACTION_SAMPLE:
			want[2] = positions
		case pb.Action_ACTION_MASKS_ONLY:
			want[3] = positions
		}
	}
	if got := [4]int{len(e.response.States), len(e.response.AcceptedDrafts), len(e.response.Tokens), len(e.response.Slots)}; got != want {
		r.Fatalf("states, accepted drafts, tokens and slots number %v, want %v", got, want)
	}
}

func (r *referee) judgeRows(e roundTrip) {
	parents := maps.Clone(r.sequences)
	for _, id := range e.Releases {
		delete(r.sequences, id)
	}
	starts, codes := map[int]*pb.Start{}, map[int]pb.ErrorCode{}
	for _, start := range e.Starts {
		starts[int(start.Row)] = start
	}
	for _, failure := range e.response.RowErrors {
		codes[int(failure.Row)] = failure.Error.Code
	}

	restOfTokens, restOfDrafts, first := e.Tokens, e.DraftTokens, 0
	for row, id := range e.Sequences {
		tokens, drafts := takeShare(&restOfTokens, e.TokenCounts, row), takeShare(&restOfDrafts, e.DraftCounts, row)
		q, known := r.sequences[id]
		if start := starts[row]; start != nil {
			q, known = followed{grammar: r.grammars[start.GetGrammarId()], prompt: start.PromptTail, stops: start.StopTokens}, true
			if fork, ok := start.Origin.(*pb.Start_Fork); ok {
				q, known = parents[fork.Fork]
			}
			delete(r.sequences, id)
		}
		switch code := codes[row]; {
		case code != 0:
			if id == witness && (code != pb.ErrorCode_ERROR_CODE_BAD_LOGITS || r.rowStart(e, first) >= nanBytes) {
				r.Fatalf("the good row failed with %v", code)
			}
			if code == pb.ErrorCode_ERROR_CODE_BAD_LOGITS || code == pb.ErrorCode_ERROR_CODE_NO_TOKEN_LEFT {
				delete(r.sequences, id) // its tokens may have been taken
			}
			for i := range 1 + len(drafts) {
				r.judgePosition(e, first+i, mask.Of(testvocab.Small().Size()), false)
			}
		case known:
			if int(e.Keeps[row]) > len(q.tokens) {
				r.Fatalf("row %d keeps more than its %d tokens", row, len(q.tokens))
			}
			q.tokens = slices.Concat(q.tokens[:e.Keeps[row]], tokens)
			r.sequences[id] = r.judgeRow(e, row, first, q, drafts)
		case e.Action == pb.Action_ACTION_MASK:
			for i := range 1 + len(drafts) {
				start, buffer := r.rowStart(e, first+i), r.buffers[e.Buffer]
				copy(e.want[start:][:int(buffer.Width)*len(minusInfinity[buffer.Type])], e.written[start:])
			}
		}
		first += 1 + len(drafts)
	}
}

func takeShare(rest *[]int32, counts []uint32, row int) (share []int32) {
	if len(counts) > 0 {
		share, *rest = (*rest)[:counts[row]], (*rest)[counts[row]:]
	}
	return share
}

// judgeRow returns the sequence with its sampled token, if there is one.
func (r *referee) judgeRow(e roundTrip, row, first int, q followed, drafts []int32) followed {
	allowed, state := q.after()
	if allowed == nil {
		r.Fatalf("row %d took a forbidden token", row)
	}
	accepted := 0
	for i := range 1 + len(drafts) {
		if i == accepted+1 && allowed.Has(drafts[accepted]) {
			accepted++
			allowed, _ = q.after(drafts[:accepted]...)
		}
		r.judgePosition(e, first+i, allowed, i == accepted)
	}
	if e.Action == pb.Action_ACTION_SAMPLE {
		q.tokens = append(q.tokens, e.response.Tokens[first])
		_, state = q.after()
	}
	if e.response.States[row] != state || len(e.DraftCounts) > 0 && int(e.response.AcceptedDrafts[row]) != accepted {
		r.Fatalf("row %d: want %v with %d drafts accepted", row, state, accepted)
	}
	return q
}

var minusInfinity = map[pb.LogitType][]byte{
	pb.LogitType_LOGIT_TYPE_F32: {0, 0, 0x80, 0xFF}, pb.LogitType_LOGIT_TYPE_F16: {0, 0xFC}, pb.LogitType_LOGIT_TYPE_BF16: {0x80, 0xFF},
}

func (r *referee) judgePosition(e roundTrip, position int, allowed *mask.Mask, draws bool) {
	switch e.Action {
	case pb.Action_ACTION_SAMPLE:
		if token := e.response.Tokens[position]; draws && !allowed.Has(token) || !draws && token != -1 {
			r.Fatalf("position %d drew the token %d", position, token)
		}
	case pb.Action_ACTION_MASK:
		buffer := r.buffers[e.Buffer]
		logits, blocked := e.want[r.rowStart(e, position):], minusInfinity[buffer.Type]
		for token := range int(buffer.Width) {
			if !allowed.Has(int32(token)) {
				copy(logits[token*len(blocked):], blocked)
			}
		}
	default:
		slot := e.response.Slots[position]
		if slot >= e.SlotCount || mask.New(r.slot(slot), nil).ID() != allowed.ID() {
			r.Fatalf("position %d has the wrong mask, in slot %d", position, slot)
		}
	}
}

// rowStart returns where a position's logits lie in the file.
func (r *referee) rowStart(e roundTrip, position int) int {
	if len(e.BufferRows) > 0 {
		position = int(e.BufferRows[position])
	}
	buffer := r.buffers[e.Buffer]
	return int(buffer.Offset) + position*int(cmp.Or(buffer.Stride, buffer.Width))*len(minusInfinity[buffer.Type])
}

func (r *referee) slot(index uint32) []uint32 {
	words := mask.Words(testvocab.Small().Size())
	r.table = append(r.table, make([]uint32, max(0, int(index+1)*words-len(r.table)))...)
	return r.table[int(index)*words:][:words]
}

func (r *referee) updateTable(u *pb.SlotUpdates) {
	dense := bytes.NewReader(u.GetDenseWords())
	for _, slot := range u.GetDenseSlots() {
		check(r, binary.Read(dense, binary.LittleEndian, r.slot(slot)))
	}
	for i, slot := range u.GetCopySlots() {
		copy(r.slot(slot), r.slot(u.CopySources[i]))
	}
	for _, slot := range u.GetClearSlots() {
		clear(r.slot(slot))
	}
	for i := 0; i < len(u.GetPatchOffsets()); i += 4 {
		r.table[binary.LittleEndian.Uint32(u.PatchOffsets[i:])] = binary.LittleEndian.Uint32(u.PatchWords[i:])
	}
}
