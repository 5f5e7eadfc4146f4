// Package session carries out the steps of one stream. It takes a StepRequest and returns its StepResponse, and knows
// nothing of how either travels.
//
// A session holds what an engine loop has set up in its earlier steps: its vocabulary, its sequences, in a batch.Batch,
// the buffers of logits that it has registered (buffers.go), and a mirror of its table of masks (table.go). A step decodes
// the request's columns into rows (decode.go), has the batch do the action that it names (step.go), and encodes the
// result (encode.go).
//
// A fault stays as small as it can. A bad row fails alone, and a bad request fails its step: both are told in the
// response, and the session goes on. Only a broken device or buffer ends the session.
package session

import (
	"cmp"
	"os"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/vocabularies"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/batch"
)

// Config is what the sessions of a sidecar work with.
type Config struct {
	Vocabularies *vocabularies.Registry
	Device       sampler.Device
	HostDevice   sampler.Device // if not nil, it serves shared files in place of Device
	SharedFolder *os.Root       // holds the files that clients may register

	Limits     limits.Limits // with their defaults filled in
	Memory     *limits.MemoryGuard
	Rejections *limits.Rejections
	Registry   prometheus.Registerer
	OnReceipt  func(*pb.Receipt) // as in batch.Batch
}

// A Pool opens the sessions of one sidecar, and holds them to the limits that they share. It is safe for concurrent use.
type Pool struct {
	config  Config
	metrics *metrics

	sessions, sequences atomic.Int64
}

// NewPool returns a pool with no sessions, and registers its metrics.
func NewPool(config Config) *Pool {
	p := &Pool{config: config}
	p.metrics = newMetrics(p)
	return p
}

// Sessions returns how many are open.
func (p *Pool) Sessions() int64 { return p.sessions.Load() }

// Sequences returns how many all the sessions hold.
func (p *Pool) Sequences() int64 { return p.sequences.Load() }

// A Session is the state of one stream. It is not safe for concurrent use.
type Session struct {
	pool    *Pool
	served  *vocabularies.Served // nil, as the batch is, until a request has found its vocabulary
	batch   *batch.Batch
	batchMu sync.Mutex // held to use the batch, since evicted sequences are freed between steps too
	buffers buffers
	table   clientTable
	counted holdings // its part in the pool's totals

	// Memory that each step reuses.
	request  batch.Request
	response pb.StepResponse
}

// holdings are the things of which a session's number shows in the metrics.
type holdings struct{ sequences, buffers, slots int }

// Open begins a session, or says which limit forbids that. Only a local peer, one on a Unix socket, may register buffers.
func (p *Pool) Open(local bool) (*Session, *limits.Error) {
	c := &p.config
	if err := c.Memory.Check(); err != nil {
		return nil, err
	}
	if p.sessions.Add(1) > int64(c.Limits.Streams) {
		p.sessions.Add(-1)
		return nil, limits.Streams.Exceeded("the sidecar serves its limit of %d streams", c.Limits.Streams)
	}
	return &Session{
		pool: p,
		buffers: buffers{
			local: local, device: c.Device, hostDevice: cmp.Or(c.HostDevice, c.Device),
			folder: c.SharedFolder, byID: map[uint32]*buffer{},
		},
	}, nil
}

// settleVocabulary gives the session the vocabulary that its first request names, and holds later ones to that.
func (s *Session) settleVocabulary(name string) error {
	if s.served != nil {
		if name != "" && name != s.served.Name {
			return invalid("the stream has the vocabulary %s: open another for this one", s.served.Name)
		}
		return nil
	}
	c := &s.pool.config
	served, err := c.Vocabularies.Use(name)
	if err != nil {
		return err
	}
	s.served = served
	s.table = newClientTable(served.Vocabulary.Size())
	s.buffers.vocabulary = served.Vocabulary
	s.batch = batch.New(served.Vocabulary, served.Grammars.Lookup)
	s.batch.Admit = s.admitSequence
	s.batch.OpenClaim = s.openClaim
	s.batch.OpenSpareClaim = s.openSpareClaim
	s.batch.OnForceClosed = s.pool.metrics.forceClosed.Inc
	s.batch.OnReceipt = c.OnReceipt
	s.batch.Links = &served.Links
	s.batch.Proposer = served.Proposer
	return nil
}

// HasSequences reports whether the session has anything to lose.
func (s *Session) HasSequences() bool { return s.served != nil && s.batch.Len() > 0 }

// Prepare finds the masks that follow the tokens just sampled, so that the next step has them ready. Call it once the
// response has been sent, since it ends that response's validity.
func (s *Session) Prepare() {
	s.batchMu.Lock()
	defer s.batchMu.Unlock()
	s.batch.Prepare()
}

// Close releases the session's buffers and sequences.
func (s *Session) Close() {
	// The totals must come right even if a release panics.
	defer s.pool.sessions.Add(-1)
	defer s.count(holdings{})
	s.batchMu.Lock()
	defer s.batchMu.Unlock()
	if s.served == nil {
		return
	}
	defer s.pool.config.Vocabularies.Release(s.served)
	s.buffers.releaseAll()
	s.batch.Close()
}

// admitSequence lets a session that holds some sequences take one more.
func (s *Session) admitSequence(held int) error {
	c := &s.pool.config
	if held >= c.Limits.StreamSequences {
		return limits.StreamSequences.Exceeded("a stream may hold %d sequences: release those that have ended",
			c.Limits.StreamSequences)
	}
	if err := c.Memory.Check(); err != nil {
		return err
	}
	if total := s.countSequences(held + 1); total > c.Limits.Sequences {
		s.countSequences(held)
		return limits.Sequences.Exceeded("the sidecar holds its limit of %d sequences", c.Limits.Sequences)
	}
	return nil
}

// countSequences notes how many sequences the session holds, and returns how many all sessions do.
func (s *Session) countSequences(held int) (total int) {
	change := held - s.counted.sequences
	s.counted.sequences = held
	return int(s.pool.sequences.Add(int64(change)))
}

// count brings the pool's totals up to date. Most steps change none, and so write nothing that sessions share.
func (s *Session) count(now holdings) {
	if now == s.counted {
		return
	}
	s.countSequences(now.sequences)
	s.pool.metrics.buffers.Add(float64(now.buffers - s.counted.buffers))
	s.pool.metrics.slotsHeld.Add(float64(now.slots - s.counted.slots))
	s.counted = now
}
