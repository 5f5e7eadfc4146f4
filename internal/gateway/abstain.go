package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
	pb "logitgate/proto/logitgate/v1"
)

// abstentionPrefix begins the message of the error with which vLLM's plugin ends a request that abstained.
const abstentionPrefix = "logitgate: abstained"

// orAbstention returns a pass's error, unless its cause is that the sequence abstained. The backend's message or
// the receipt may tell so. An abstention is never retried: the client asked for it in place of a forced value.
func (t *turn) orAbstention(ctx context.Context, err error) error {
	said := backendMessage(err)
	saysSo := strings.HasPrefix(said, abstentionPrefix)
	if ctx.Err() != nil || !saysSo && !t.receipt.GetAbstain() {
		return err
	}
	var receipt *pb.Receipt
	var missing string
	if t.receipt != nil {
		receipt, missing = t.fetchReceipt(ctx)
	}
	if !saysSo && receipt.GetEnding() != pb.Ending_ENDING_ABSTAINED {
		return err
	}

	found := failure{Choice: t.index, Cause: abstained, Message: "the model wanted a value that the schema does not allow"}
	if i := slices.IndexFunc(receipt.GetFields(), (*pb.Field).GetFlagged); i >= 0 {
		found.Pointer = receipt.Fields[i].Path
	} else if saysSo && !t.ruled {
		// Only the backend's words can say where. They may quote the output, which no rule has seen.
		found.Message = strings.TrimPrefix(said, "logitgate: ")
	}
	if t.receipt != nil {
		t.attach(receipt, missing)
	}
	t.report.Failures = failures{found}
	return rejection(t.report.Failures)
}

// backendMessage returns the message of an error that the backend gave, as a response or as an event.
func backendMessage(err error) string {
	f, isFault := errors.AsType[*fault](err)
	if !isFault {
		return ""
	}
	body, _ := jsonvalue.Parse(f.body) // any other body has no message
	return textOf(get(body, "error", "message"))
}
