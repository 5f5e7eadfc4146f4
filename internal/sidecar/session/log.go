package session

import (
	"context"
	"log/slog"
	"strings"

	"logitgate/internal/observe/tracing"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler/batch"
)

// requestID drops an id that is not fit for a log. That is no reason to fail a sequence.
func requestID(given string) string {
	if !tracing.IsRequestID(given) {
		return ""
	}
	return given
}

// logRowErrors gives only each error's code, since its message may spell a token.
func logRowErrors(result *batch.Result, failures []*pb.RowError) {
	for _, failed := range failures {
		id, code := result.Rows[failed.Row].RequestID, failed.Error.Code
		level := slog.LevelInfo
		// A client compiles an evicted grammar again, and a line without an id tells no more than the metrics do.
		if code == pb.ErrorCode_ERROR_CODE_UNKNOWN_GRAMMAR || id == "" {
			level = slog.LevelDebug
		}
		cause := strings.ToLower(strings.TrimPrefix(code.String(), "ERROR_CODE_"))
		slog.Log(tracing.WithRequestID(context.Background(), id), level, "a row failed", "cause", cause)
	}
}
