package server

import pb "logitgate/proto/logitgate/v1"

// receipts answers a request's queries.
func (st *stream) receipts(queries []*pb.ReceiptQuery) ([]*pb.Receipt, error) {
	if len(queries) == 0 {
		return nil, nil
	}
	asked := map[uint64]bool{}
	for _, query := range queries {
		if asked[query.Sequence] {
			return nil, invalid("the receipt of sequence %d is asked for twice", query.Sequence)
		} else if query.Keep == nil && len(query.Tokens) > 0 {
			return nil, invalid("the receipt query of sequence %d has tokens and no keep", query.Sequence)
		}
		asked[query.Sequence] = true
	}
	receipts := make([]*pb.Receipt, len(queries))
	for i, query := range queries {
		receipts[i] = st.batch.Receipt(query)
	}
	return receipts, nil
}
