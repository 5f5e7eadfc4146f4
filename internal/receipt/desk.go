package receipt

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "logitgate/proto/logitgate/v1"
)

const (
	// keepFor is ample for a gateway, and lets a person ask about the answer that they have just seen.
	keepFor = 5 * time.Minute
	// keepBytes holds about five thousand receipts of a hundred tokens.
	keepBytes = 32 << 20
	// maxSchemas bounds the label values that requests can add. Later names share otherSchemas, which no request can send.
	maxSchemas   = 64
	otherSchemas = "(other)"
)

var massBuckets = []float64{.001, .01, .05, .1, .25, .5, .75, .9, .99}

// A Desk takes the receipts of released sequences: it counts those that name a schema, and keeps those that
// name a request. It is safe for concurrent use.
type Desk struct {
	pb.UnimplementedReceiptServiceServer
	endings, flagged *prometheus.CounterVec
	masses           *prometheus.HistogramVec

	mu        sync.Mutex
	schemas   map[string]bool
	byRequest map[string][][]byte // encoded, so that their size is known
	queue     []kept              // oldest first
	bytes     int
}

type kept struct {
	request string
	bytes   int
	expires time.Time
}

// NewDesk returns an empty desk, and registers its metrics.
func NewDesk(registry prometheus.Registerer) *Desk {
	f := promauto.With(registry)
	return &Desk{
		schemas: map[string]bool{}, byRequest: map[string][][]byte{},
		endings: f.NewCounterVec(prometheus.CounterOpts{
			Name: "logitgate_receipts_total", Help: "Released sequences whose receipts name a schema.",
		}, []string{"schema", "ending"}),
		flagged: f.NewCounterVec(prometheus.CounterOpts{
			Name: "logitgate_receipts_flagged_total", Help: "Those with a field above their threshold.",
		}, []string{"schema"}),
		masses: f.NewHistogramVec(prometheus.HistogramOpts{
			Name: "logitgate_receipt_removed_mass", Help: "The mass that masks removed from a sequence.", Buckets: massBuckets,
		}, []string{"schema", "part"}),
	}
}

// File takes a receipt.
func (d *Desk) File(r *pb.Receipt) {
	if r.SchemaName != "" {
		d.count(r)
	}
	if r.RequestId != "" {
		d.keep(r)
	}
}

func (d *Desk) count(r *pb.Receipt) {
	schema := d.label(r.SchemaName)
	d.endings.WithLabelValues(schema, strings.ToLower(strings.TrimPrefix(r.Ending.String(), "ENDING_"))).Inc()
	if flagged := d.flagged.WithLabelValues(schema); slices.ContainsFunc(r.Fields, (*pb.Field).GetFlagged) {
		flagged.Inc()
	}
	if r.UnmeasuredTokens < r.Tokens || r.Values != nil { // else zeros would pass for a good fit
		d.masses.WithLabelValues(schema, "structure").Observe(float64(r.Structure.GetMass()))
		d.masses.WithLabelValues(schema, "values").Observe(float64(r.Values.GetMass()))
	}
}

func (d *Desk) label(schema string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.schemas[schema] && len(d.schemas) == maxSchemas {
		return otherSchemas
	}
	d.schemas[schema] = true
	return schema
}

func (d *Desk) keep(r *pb.Receipt) {
	const bookkeeping = 256
	encoded, err := proto.Marshal(r)
	size := len(encoded) + len(r.RequestId) + bookkeeping
	if err != nil || size > keepBytes/2 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byRequest[r.RequestId] = append(d.byRequest[r.RequestId], encoded)
	d.queue = append(d.queue, kept{r.RequestId, size, time.Now().Add(keepFor)})
	d.bytes = d.bytes + size
	d.trim()
}

func (d *Desk) trim() {
	for len(d.queue) > 0 && (d.bytes > keepBytes || time.Now().After(d.queue[0].expires)) {
		oldest := d.queue[0]
		d.queue = d.queue[1:]
		d.bytes = d.bytes - oldest.bytes
		if siblings := d.byRequest[oldest.request]; len(siblings) > 1 {
			siblings[0], d.byRequest[oldest.request] = nil, siblings[1:]
		} else {
			delete(d.byRequest, oldest.request)
		}
	}
}

// GetReceipts serves the call of that name.
func (d *Desk) GetReceipts(_ context.Context, request *pb.GetReceiptsRequest) (*pb.GetReceiptsResponse, error) {
	d.mu.Lock()
	d.trim()
	found := slices.Clone(d.byRequest[request.RequestId])
	d.mu.Unlock()
	if len(found) == 0 {
		return nil, status.Error(codes.NotFound, "no receipt has this request id: none was asked for, its sequence is not yet released, or it has expired")
	}
	response := new(pb.GetReceiptsResponse)
	for _, encoded := range found {
		r := new(pb.Receipt)
		if err := proto.Unmarshal(encoded, r); err != nil {
			return nil, err
		}
		response.Receipts = append(response.Receipts, r)
	}
	return response, nil
}
