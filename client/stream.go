package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	pb "logitgate/proto/logitgate/v1"
)

// ErrDiscarded means that a stream has ended: it was closed, a call's context ended, or the sidecar
// failed. A late write may still reach its buffers, so use none of them again. Open a new stream with
// new buffers, Start the sequences there, and Append their Tokens.
var ErrDiscarded = errors.New("the stream is discarded")

// A Stream owns the sequences and buffers of one engine loop. Neither it nor they are safe for concurrent use.
type Stream struct {
	// MayWait lets a sequence whose masks are costly come back as Result.Waiting, so that it does not hold up the others.
	// The sidecar goes on with its masks. Pass it to a later step as it is, with the same logits.
	MayWait bool
	// DraftProposals has Masks treat each sequence's proposals as its drafts, so that its result has a mask after each.
	DraftProposals bool
	// LeastChance ends a proposal where the chance that all of it is accepted falls below that. If it is 0, the
	// sidecar chooses one that grows with the number of sequences.
	LeastChance float32

	client    *Client
	info      *Info
	call      stepCall
	cancel    context.CancelFunc
	discarded error // why the stream has ended, or nil

	lastID   uint64   // of a sequence or a buffer
	requests uint64   // how many have been sent
	releases []uint64 // the sequences that the next request releases
	groups   []uint64 // and the aligned groups
	buffers  map[*Buffer]struct{}
	table    slotTable
	elapsed  time.Duration
}

// Open begins a stream, and waits for the sidecar until ctx ends. The stream outlives ctx.
func (c *Client) Open(ctx context.Context) (*Stream, error) {
	// The sidecar may have restarted with another model since Dial.
	info, err := c.identify(ctx, c.info.VocabularyFingerprint)
	if err != nil {
		return nil, err
	}
	if info.VocabularySize == 0 {
		return nil, ErrNoVocabulary
	}
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(ctx, cancel) // ctx bounds the opening alone
	defer stopWatching()
	call, err := c.openCall(lifetime, info)
	if err != nil {
		cancel()
		return nil, err
	}
	s := &Stream{
		client: c, info: info, call: call, cancel: cancel,
		buffers: map[*Buffer]struct{}{},
		table:   slotTable{width: int(info.VocabularySize+31) / 32},
	}
	if err := s.settleVocabulary(ctx); err != nil {
		cancel()
		return nil, err
	}
	return s, nil
}

// Close ends the stream and its sequences, and frees the memory of its shared buffers.
func (s *Stream) Close() error {
	s.cancel()
	s.discarded = ErrDiscarded
	var err error
	for buffer := range s.buffers {
		err = errors.Join(err, buffer.free())
	}
	return err
}

// SidecarTime returns the sidecar's own time for all of the stream's calls so far, without the round trips.
func (s *Stream) SidecarTime() time.Duration { return s.elapsed }

// ReleaseGroup frees what the sequences with this Sampling.AlignedGroup have learned, with the stream's next call.
// Those that have started go on with plain masking, and the id is free for another prompt.
func (s *Stream) ReleaseGroup(id uint64) { s.groups = append(s.groups, id) }

func (s *Stream) newID() uint64 {
	s.lastID++
	return s.lastID
}

// roundTrip sends a request, with the pending releases, and returns its response.
func (s *Stream) roundTrip(ctx context.Context, request *pb.StepRequest) (*pb.StepResponse, error) {
	if s.discarded != nil {
		return nil, s.discarded
	}
	request.Releases = s.releases
	request.ReleaseGroups = s.groups
	s.requests++

	// An exchange cannot be abandoned halfway, so the end of ctx ends the whole stream.
	stop := context.AfterFunc(ctx, s.cancel)
	response, err := s.exchange(request)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		s.cancel()
		s.discarded = fmt.Errorf("%w: %w", ErrDiscarded, explainSize(err, request, s.info))
		return nil, s.discarded
	}
	if response.Error != nil {
		return nil, &Error{Code: response.Error.Code, Message: response.Error.Message}
	}
	s.releases = nil
	s.groups = nil
	s.elapsed += time.Duration(response.SidecarNanos)
	return response, nil
}

func (s *Stream) exchange(request *pb.StepRequest) (*pb.StepResponse, error) {
	// After io.EOF, it is Recv that tells why the stream ended.
	if err := s.call.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return s.call.Recv()
}
