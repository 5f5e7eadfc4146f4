package passes

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/receiptoptions"
	pb "logitgate/proto/logitgate/v1"
)

const (
	// receiptTimeout is all that a sidecar in trouble can add to an answer.
	receiptTimeout = 2 * time.Second
	// pluginPrefix begins the messages of vLLM's plugin, and abstentionPrefix that of a request that abstained.
	pluginPrefix     = "logitgate: "
	abstentionPrefix = pluginPrefix + "abstained"
)

func (p *Plan) wantsReceipt() bool { return p.request.Options.Receipt != nil }

// requestReceipt returns what the next pass asks of the sidecar, if anything. Its id is new, and nobody else can guess it.
func (t *turn) requestReceipt(p purpose) *neutral.ReceiptRequest {
	if !t.wantsReceipt() {
		if !t.watchesArguments(p) {
			return nil
		}
		return &neutral.ReceiptRequest{ID: rand.Text(), Threshold: overruledMass, FlaggedOnly: true, Optional: true}
	}
	options := t.request.Options.Receipt
	request := &neutral.ReceiptRequest{ID: rand.Text(), Threshold: options.Threshold, Abstain: options.Abstain}
	// A name that the sidecar does not take would fail the pass.
	if t.answer != nil && receiptoptions.Check(&pb.ReceiptOptions{SchemaName: t.request.Answer.Name}) == nil {
		request.SchemaName = t.request.Answer.Name
	}
	return request
}

// mayRefuseReceipt reports whether a pass may have failed only for a receipt that the client did not ask for. Our plugin
// says so if it does not know optional receipts. Another backend has its own words for members that it does not take.
func mayRefuseReceipt(pass *neutral.Pass, err error) bool {
	e, is := errors.AsType[*neutral.Error](err)
	if !is || e.Upstream == nil || pass.Receipt == nil || !pass.Receipt.Optional {
		return false
	}
	isMalformed := e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity
	hasOtherCause := strings.HasPrefix(e.Upstream.Message, pluginPrefix) && !strings.Contains(e.Upstream.Message, "receipt")
	return isMalformed && !hasOtherCause
}

// fetchReceipt returns the receipt of the latest pass, or the reason why there is none.
func (t *turn) fetchReceipt(ctx context.Context) (_ *pb.Receipt, missing string) {
	if t.receipt == nil {
		return nil, "the backend gives none"
	}
	ctx, cancel := context.WithTimeout(ctx, receiptTimeout)
	defer cancel()
	response, err := t.config.Receipts.GetReceipts(ctx, &pb.GetReceiptsRequest{RequestId: t.receipt.ID})
	if n := len(response.GetReceipts()); n > 0 {
		return response.Receipts[n-1], "" // an id of the client's serves every pass
	}
	if status.Code(err) == codes.NotFound {
		return nil, "the sidecar has none: the last pass had no mask, or the backend does not use this sidecar"
	}
	slog.WarnContext(ctx, "the sidecar gave no receipt", "code", status.Code(err).String())
	return nil, "the sidecar did not answer"
}

// attachReceipt is for a turn that has its result.
func (t *turn) attachReceipt(ctx context.Context) {
	if t.wantsReceipt() {
		t.reportReceipt(t.fetchReceipt(ctx))
	}
}

// withholdReceipt is for a rejected attempt, of which nothing is passed on.
func (t *turn) withholdReceipt() {
	if t.wantsReceipt() {
		t.reportReceipt(nil, "the output was not accepted")
	}
}

func (t *turn) reportReceipt(receipt *pb.Receipt, missing string) {
	reported := neutral.Receipt{Choice: t.index, Missing: missing}
	if receipt != nil {
		if t.hidesText() {
			eraseText(receipt)
		}
		reported.Receipt, _ = protojson.MarshalOptions{UseProtoNames: true}.Marshal(receipt) // what was decoded can be encoded
	}
	t.report.Receipts = append(t.report.Receipts, reported)
}

// hidesText reports whether the output may hold something that the client must not see: reasoning or a call that no
// rule has seen, or a call that stopShort has withheld.
func (t *turn) hidesText() bool {
	stoppedShort := t.report.Outcome == neutral.Truncated || t.report.Outcome == neutral.Refusal
	return t.hasRules || stoppedShort && t.tools != nil
}

// eraseText also takes each span's blocked tokens, which are often its own token in another spelling.
func eraseText(receipt *pb.Receipt) {
	for _, span := range receipt.Spans {
		span.Text = ""
		for _, removed := range []*pb.Removed{span.Value, span.Structure} {
			if removed != nil {
				removed.BlockedToken = 0
				removed.BlockedText = ""
				removed.BlockedMass = 0
			}
		}
	}
	for _, field := range receipt.Fields {
		field.Text = ""
		field.Wanted = ""
	}
}

// orAbstention returns a pass's error, unless its cause is that the sequence abstained. The backend's message or
// the receipt may tell so. An abstention is never retried: the client asked for it in place of a forced value.
func (t *turn) orAbstention(ctx context.Context, err error) error {
	var backendSaid string
	if e, is := errors.AsType[*neutral.Error](err); is && e.Upstream != nil {
		backendSaid = e.Upstream.Message
	}
	backendSaysSo := strings.HasPrefix(backendSaid, abstentionPrefix)
	mayHaveAbstained := backendSaysSo || t.request.Options.Receipt.GetAbstain()
	if ctx.Err() != nil || !mayHaveAbstained {
		return err
	}
	var receipt *pb.Receipt
	var missing string
	if t.wantsReceipt() {
		receipt, missing = t.fetchReceipt(ctx)
	}
	if !backendSaysSo && receipt.GetEnding() != pb.Ending_ENDING_ABSTAINED {
		return err
	}

	abstention := neutral.Failure{Cause: neutral.Abstained, Message: overruledMessage, Redacted: overruledMessage}
	if i := slices.IndexFunc(receipt.GetFields(), (*pb.Field).GetFlagged); i >= 0 {
		abstention.Pointer = receipt.Fields[i].Path
	} else if backendSaysSo && !t.hasRules {
		// Only the backend's words can say where. They may quote the output, which no rule has seen.
		abstention.Message = strings.TrimPrefix(backendSaid, pluginPrefix)
	}
	if t.wantsReceipt() {
		t.reportReceipt(receipt, missing)
	}
	return t.reject(failures{{Failure: abstention}})
}
