// Package receipts takes the receipts of a sidecar's released sequences. It counts those that name a schema in the
// metrics, and keeps those that name a request for ReceiptService. Receipts hold users' text: never log them.
package receipts

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "logitgate/proto/logitgate/v1"
)

// A Service is the ReceiptService of one sidecar. It is safe for concurrent use.
type Service struct {
	pb.UnimplementedReceiptServiceServer
	metrics *metrics
	store   *store
}

// New returns a service with no receipts, and registers its metrics.
func New(registry prometheus.Registerer) *Service {
	return &Service{metrics: newMetrics(registry), store: newStore()}
}

// Add takes the receipt of a sequence that has ended.
func (s *Service) Add(r *pb.Receipt) {
	if r.SchemaName != "" {
		s.metrics.count(r)
	}
	if r.RequestId != "" {
		s.store.keep(r)
	}
}

// GetReceipts serves the call of that name.
func (s *Service) GetReceipts(_ context.Context, request *pb.GetReceiptsRequest) (*pb.GetReceiptsResponse, error) {
	found, err := s.store.find(request.RequestId)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, status.Error(codes.NotFound,
			"no receipt has this request id: none was asked for, its sequence is not yet released, or it has expired")
	}
	return &pb.GetReceiptsResponse{Receipts: found}, nil
}
