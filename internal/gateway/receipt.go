package gateway

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/receiptoptions"
	pb "logitgate/proto/logitgate/v1"
)

// receiptTimeout is all that a sidecar in trouble can add to an answer.
const receiptTimeout = 2 * time.Second

// A choiceReceipt is the receipt of a choice's last pass, or why there is none.
type choiceReceipt struct {
	Choice  int            `json:"choice"`
	Receipt jsontext.Value `json:"receipt,omitzero"`
	Missing string         `json:"missing,omitempty"`
}

// readReceiptOptions returns nil if the request asks for no receipt.
func readReceiptOptions(v *value) (*pb.ReceiptOptions, error) {
	const at = "/" + ownKey + "/receipt"
	if v == nil || v.Kind == jsonvalue.False {
		return nil, nil
	}
	wrongShape := refuse(at, "%s must be true, or an object with a number as threshold and a boolean as abstain", at)
	if v.Kind != jsonvalue.True && v.Kind != jsonvalue.Object {
		return nil, wrongShape
	}
	options := new(pb.ReceiptOptions)
	for _, m := range v.Members {
		switch kind := m.Value.Kind; {
		case m.Name == "threshold" && kind == jsonvalue.Number:
			threshold, _ := strconv.ParseFloat(m.Value.Text, 32) // too large a number is infinite, and refused below
			options.Threshold = float32(threshold)
		case m.Name == "abstain" && (kind == jsonvalue.True || kind == jsonvalue.False):
			options.Abstain = kind == jsonvalue.True
		default:
			return nil, wrongShape
		}
	}
	if err := receiptoptions.Check(options); err != nil {
		return nil, refuse(at, "%v", err)
	}
	return options, nil
}

// withReceipt makes a pass ask vLLM's plugin for a receipt, under a new id that nobody else can guess.
func (t *turn) withReceipt(body *value) *value {
	if t.receipt == nil {
		return body
	}
	t.receiptID = rand.Text()
	xargs := object("logitgate_receipt", t.receiptID, "logitgate_threshold", marshal(t.receipt.Threshold))
	if t.receipt.Abstain {
		xargs = with(xargs, "logitgate_abstain", number(1))
	}
	if t.answer != nil && t.answer.name != "" && receiptoptions.Check(&pb.ReceiptOptions{SchemaName: t.answer.name}) == nil {
		xargs = with(xargs, "logitgate_schema_name", quoted(t.answer.name))
	}
	return with(body, xargsKey, overlay(get(body, xargsKey), xargs))
}

// fetchReceipt returns the receipt of the last pass, or the reason why there is none.
func (t *turn) fetchReceipt(ctx context.Context) (_ *pb.Receipt, missing string) {
	ctx, cancel := context.WithTimeout(ctx, receiptTimeout)
	defer cancel()
	response, err := t.config.Receipts.GetReceipts(ctx, &pb.GetReceiptsRequest{RequestId: t.receiptID})
	if len(response.GetReceipts()) > 0 {
		return response.Receipts[0], ""
	}
	if status.Code(err) == codes.NotFound {
		return nil, "the sidecar has none: the last pass had no mask, or the backend does not use this sidecar"
	}
	slog.Warn("the sidecar gave no receipt", "code", status.Code(err).String())
	return nil, "the sidecar did not answer"
}

func (t *turn) attach(r *pb.Receipt, missing string) {
	attached := choiceReceipt{Choice: t.index, Missing: missing}
	if r != nil {
		if t.hidesText() {
			eraseText(r)
		}
		attached.Receipt, _ = protojson.MarshalOptions{UseProtoNames: true}.Marshal(r) // what was decoded can be encoded
	}
	t.report.Receipts = append(t.report.Receipts, attached)
}

// hidesText reports whether the output may hold something that the client must not see: reasoning or a call that no
// rule has seen, or a call that stopShort has withheld.
func (t *turn) hidesText() bool {
	stopped := t.report.Outcome == truncated || t.report.Outcome == refusal
	return t.ruled || stopped && t.tools != nil
}

// eraseText also takes each span's blocked tokens, which are often its own token in another spelling.
func eraseText(r *pb.Receipt) {
	for _, span := range r.Spans {
		span.Text = ""
		for _, removed := range []*pb.Removed{span.Value, span.Structure} {
			if removed != nil {
				removed.BlockedToken = 0
				removed.BlockedText = ""
				removed.BlockedMass = 0
			}
		}
	}
	for _, field := range r.Fields {
		field.Text = ""
	}
}

// attachReceipt is for a turn that has its result.
func (t *turn) attachReceipt(ctx context.Context) {
	if t.receipt != nil {
		t.attach(t.fetchReceipt(ctx))
	}
}

// withholdReceipt is for a rejected reply, of which nothing is passed on.
func (t *turn) withholdReceipt() {
	if t.receipt != nil {
		t.attach(nil, "the output was not accepted")
	}
}
