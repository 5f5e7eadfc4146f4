package client

import (
	"context"
	"errors"

	pb "logitgate/proto/logitgate/v1"
)

// These messages of the protocol are used as they are. Their fields are described there.
type (
	// ReceiptOptions ask for a sequence's receipt, and may set a threshold at which to flag or abstain.
	ReceiptOptions = pb.ReceiptOptions
	// A Receipt tells where the grammar overruled the model. It holds the model's output.
	Receipt = pb.Receipt
)

// Receipt returns the receipt of a sequence that has Options.Receipt and has had a step. It covers the
// tokens appended since, so call it after the last of them, and before Release.
func (q *Sequence) Receipt(ctx context.Context) (*Receipt, error) {
	query := &pb.ReceiptQuery{Sequence: q.id}
	if q.started {
		query.Keep = new(uint32(q.synced))
		query.Tokens = q.tokens[q.synced:]
	}
	response, err := q.stream.roundTrip(ctx, &pb.StepRequest{Receipts: []*pb.ReceiptQuery{query}})
	if err != nil {
		return nil, err
	}
	if len(response.Receipts) == 0 || response.Receipts[0].Ending == pb.Ending_ENDING_UNSPECIFIED {
		return nil, errors.New("the sequence has no receipt: it did not ask for one, has had no step, or was released")
	}
	return response.Receipts[0], nil
}

// Receipts returns what the sidecar still keeps of the released sequences that had this ReceiptOptions.RequestId.
// If that is nothing, the error has the gRPC code NotFound.
func (c *Client) Receipts(ctx context.Context, requestID string) ([]*Receipt, error) {
	response, err := pb.NewReceiptServiceClient(c.conn).GetReceipts(ctx, &pb.GetReceiptsRequest{RequestId: requestID})
	return response.GetReceipts(), err
}
