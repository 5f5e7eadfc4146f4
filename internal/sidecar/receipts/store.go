package receipts

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "logitgate/proto/logitgate/v1"
)

const (
	// keepFor is ample for a gateway, and lets a person ask about the answer that they have just seen.
	keepFor = 5 * time.Minute
	// keepBytes holds about five thousand receipts of a hundred tokens.
	keepBytes = 32 << 20
	// entryOverhead is about what a receipt costs besides its content.
	entryOverhead = 256
)

// A store keeps receipts by their request's id, until they expire or newer ones need the room.
type store struct {
	mu        sync.Mutex
	byRequest map[string][][]byte // oldest first, and encoded, so that their size is known
	queue     []entry             // one for each receipt, oldest first
	bytes     int
}

type entry struct {
	request string
	bytes   int
	expires time.Time
}

func newStore() *store { return &store{byRequest: map[string][][]byte{}} }

// keep adds a receipt, unless it alone would take half of the room.
func (s *store) keep(r *pb.Receipt) {
	encoded, err := proto.Marshal(r)
	size := len(encoded) + len(r.RequestId) + entryOverhead
	if err != nil || size > keepBytes/2 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byRequest[r.RequestId] = append(s.byRequest[r.RequestId], encoded)
	s.queue = append(s.queue, entry{request: r.RequestId, bytes: size, expires: time.Now().Add(keepFor)})
	s.bytes += size
	s.trim()
}

// find returns the receipts of a request, oldest first.
func (s *store) find(request string) ([]*pb.Receipt, error) {
	s.mu.Lock()
	s.trim()
	found := slices.Clone(s.byRequest[request])
	s.mu.Unlock()

	receipts := make([]*pb.Receipt, len(found))
	for i, encoded := range found {
		receipts[i] = new(pb.Receipt)
		if err := proto.Unmarshal(encoded, receipts[i]); err != nil {
			return nil, err
		}
	}
	return receipts, nil
}

// trim drops the receipts that have expired, and then the oldest until the rest fit. The caller holds the mutex.
func (s *store) trim() {
	for len(s.queue) > 0 && (s.bytes > keepBytes || time.Now().After(s.queue[0].expires)) {
		oldest := s.queue[0]
		s.queue = s.queue[1:]
		s.bytes -= oldest.bytes

		ofRequest := s.byRequest[oldest.request]
		ofRequest[0] = nil // so that it can be collected
		s.byRequest[oldest.request] = ofRequest[1:]
		if len(ofRequest) == 1 {
			delete(s.byRequest, oldest.request)
		}
	}
}
