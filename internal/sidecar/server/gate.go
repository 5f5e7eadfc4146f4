package server

import (
	"context"
	"encoding/hex"
	"sync/atomic"

	"google.golang.org/grpc/status"

	"logitgate/grammar"
	"logitgate/internal/sidecar/limits"
)

// maxPeekBytes is the longest spec that is read out of turn. Nearly all are shorter, and it takes milliseconds.
const maxPeekBytes = 256 << 10

// A compileGate lets a few compiles run at a time, and some more wait in order.
type compileGate struct {
	turns   chan struct{} // holds a value for each compile that runs
	waiting atomic.Int64
}

// tryEnter takes a turn if one is free.
func (g *compileGate) tryEnter() bool {
	select {
	case g.turns <- struct{}{}:
		return true
	default:
		return false
	}
}

func (g *compileGate) leave() { <-g.turns }

// awaitTurn enters a gate, or returns the status that refuses the call.
func (s *service) awaitTurn(ctx context.Context, g *compileGate) error {
	if err := s.memory.Check(); err != nil {
		return s.reject(err)
	}
	if g.tryEnter() {
		return nil
	}
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > int64(s.Limits.CompileQueue) {
		return s.reject(limits.Compiles.Exceeded("%d such calls are running and %d are waiting: try again later",
			cap(g.turns), s.Limits.CompileQueue))
	}
	select {
	case g.turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// admitCompile returns what to call when the compile is done. A grammar that is already here needs neither a turn
// nor memory. Finding that out costs a parse, which is paid only when the call would otherwise wait or be refused.
func (s *service) admitCompile(ctx context.Context, spec grammar.Spec) (done func(), err error) {
	if s.memory.Check() == nil && s.compiles.tryEnter() {
		return s.compiles.leave, nil
	}
	if s.isCompiled(spec) {
		return func() {}, nil
	}
	if err := s.awaitTurn(ctx, &s.compiles); err != nil {
		return nil, err
	}
	return s.compiles.leave, nil
}

// admitWarm returns what to call when the Warm call is done. The cache runs one at a time, so the others wait
// at a gate of their own, where they hold no turn that a live compile could use.
func (s *service) admitWarm(ctx context.Context) (done func(), err error) {
	if err := s.awaitTurn(ctx, &s.warms); err != nil {
		return nil, err
	}
	if err := s.awaitTurn(ctx, &s.compiles); err != nil {
		s.warms.leave()
		return nil, err
	}
	return func() {
		s.compiles.leave()
		s.warms.leave()
	}, nil
}

func (s *service) isCompiled(spec grammar.Spec) bool {
	if len(spec.Text) > maxPeekBytes {
		return false
	}
	source, err := grammar.Parse(spec)
	if err != nil {
		return false
	}
	digest := source.Digest()
	_, found := s.Grammars.Lookup(hex.EncodeToString(digest[:]))
	return found
}
