package server_test

import (
	"math"
	"testing"

	pb "logitgate/proto/logitgate/v1"
)

const redOrGreen = `{"enum": ["red", "green"]}`

// afterQuote returns a step that starts a sequence with a receipt, inside the string.
func afterQuote(grammar string, options *pb.ReceiptOptions) *pb.StepRequest {
	request := begin(pb.Action_ACTION_MASKS_ONLY, grammar)
	request.Starts[0].Receipt = options
	request.TokenCounts, request.Tokens = []uint32{1}, []int32{'"'}
	request.WantProbes = true
	return request
}

func TestAProbeNeedsRoomInTheTable(t *testing.T) {
	s := startPlain(t)
	grammar := s.compile(redOrGreen).GrammarId
	for slots, probes := range map[uint32]int{1: 0, 2: 1} {
		request := afterQuote(grammar, &pb.ReceiptOptions{})
		request.SlotCount = slots
		response := s.open().step(request)
		if len(response.Slots) != 1 || len(response.Probes) != probes {
			t.Errorf("a table of %d slots gives %d masks and %d probes", slots, len(response.Slots), len(response.Probes))
		}
	}
}

func TestAMeasurementDecidesItsRow(t *testing.T) {
	s := startPlain(t)
	grammar := s.compile(redOrGreen).GrammarId
	nan := float32(math.NaN())
	for name, c := range map[string]struct {
		measurement *pb.Measurement
		want        pb.ErrorCode
	}{
		"under the threshold": {&pb.Measurement{Value: &pb.Removed{Mass: 0.4, BlockedToken: 'b'}}, pb.ErrorCode_ERROR_CODE_UNSPECIFIED},
		"only structure":      {&pb.Measurement{Structure: &pb.Removed{Mass: 0.9}}, pb.ErrorCode_ERROR_CODE_UNSPECIFIED},
		"over the threshold":  {&pb.Measurement{Value: &pb.Removed{Mass: 0.6, BlockedToken: 'b'}}, pb.ErrorCode_ERROR_CODE_ABSTAINED},
		"NaN":                 {&pb.Measurement{Value: &pb.Removed{Mass: nan}}, pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT},
		"no such token":       {&pb.Measurement{Value: &pb.Removed{BlockedToken: 1 << 30}}, pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT},
		"no such top token":   {&pb.Measurement{TopTokens: []int32{-1}, TopLogprobs: []float32{0}}, pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT},
		"no logprob":          {&pb.Measurement{TopTokens: []int32{'r'}}, pb.ErrorCode_ERROR_CODE_INVALID_ARGUMENT},
	} {
		request := afterQuote(grammar, &pb.ReceiptOptions{Threshold: 0.5, Abstain: true})
		request.TokenCounts, request.Tokens = []uint32{2}, []int32{'"', 'r'}
		c.measurement.Index = 1
		request.Measurements = []*pb.Measurement{c.measurement}
		var got pb.ErrorCode
		for _, failure := range s.open().step(request).RowErrors {
			got = failure.Error.Code
		}
		if got != c.want {
			t.Errorf("%s: the row's error is %v, not %v", name, got, c.want)
		}
	}
}
