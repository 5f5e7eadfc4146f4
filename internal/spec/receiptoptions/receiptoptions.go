// Package receiptoptions checks what a request asks of its receipt. The gateway and the sampler both refuse by it,
// so the gateway never passes on options that would fail a sequence.
package receiptoptions

import (
	"errors"
	"fmt"
	"regexp"

	pb "logitgate/proto/logitgate/v1"
)

// maxIDBytes is far longer than any API's request ids.
const maxIDBytes = 256

// A schema's name becomes the label of a metric.
var schemaName = regexp.MustCompile(`^[\w.-]{0,64}$`)

// Check reports which option is out of range.
func Check(o *pb.ReceiptOptions) error {
	thresholdInRange := o.Threshold >= 0 && o.Threshold < 1 // false for NaN
	switch {
	case max(len(o.RequestId), len(o.Link)) > maxIDBytes:
		return fmt.Errorf("a receipt's request id and link may have %d bytes each", maxIDBytes)
	case !schemaName.MatchString(o.SchemaName):
		return errors.New(`a receipt's schema name may have 64 letters, digits and "_-."`)
	case !thresholdInRange:
		return fmt.Errorf("a receipt's threshold must be at least 0 and below 1, not %v", o.Threshold)
	case o.Abstain && o.Threshold == 0:
		return errors.New("to abstain, a receipt needs a threshold")
	case o.FlaggedOnly && (o.Threshold == 0 || o.Abstain):
		return errors.New("a receipt of flagged fields only needs a threshold, and cannot abstain")
	}
	return nil
}
