package explain

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"

	pb "logitgate/proto/logitgate/v1"
)

// A later release may add fields.
var lenient = protojson.UnmarshalOptions{DiscardUnknown: true}

// Parse reads the decoded text of a file: one JSON document after another. Each is
// a Receipt, a GetReceiptsResponse or a response of the gateway.
func Parse(text string) (receipts []*pb.Receipt, err error) {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	for number := 1; ; number++ {
		document, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) && number == 1 {
			return nil, errors.New("there is no receipt: the input is empty")
		}
		if errors.Is(err, io.EOF) {
			return receipts, nil
		}
		var found []*pb.Receipt
		if err == nil {
			found, err = parseDocument(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d holds no receipt: %s", number, harmless(err.Error()))
		}
		receipts = append(receipts, found...)
	}
}

func parseDocument(document []byte) ([]*pb.Receipt, error) {
	var response struct {
		Report *gatewayReport `json:"logitgate"`
		Error  struct {
			Report *gatewayReport `json:"logitgate"`
		} `json:"error"`
	}
	if json.Unmarshal(document, &response) == nil {
		if report := cmp.Or(response.Report, response.Error.Report); report != nil {
			return report.receipts()
		}
	}
	list := new(pb.GetReceiptsResponse)
	if err := lenient.Unmarshal(document, list); err != nil || len(list.Receipts) > 0 {
		return list.Receipts, err
	}
	receipt := new(pb.Receipt)
	err := lenient.Unmarshal(document, receipt)
	if err == nil && receipt.Ending == pb.Ending_ENDING_UNSPECIFIED && receipt.Spans == nil {
		err = errors.New("it is neither a receipt nor a response that has one")
	}
	return []*pb.Receipt{receipt}, err
}

// A gatewayReport is what the gateway adds to a response or an error.
type gatewayReport struct {
	Choices []struct {
		Choice  int            `json:"choice"`
		Receipt jsontext.Value `json:"receipt"`
		Missing string         `json:"missing"`
	} `json:"receipts"`
}

func (g *gatewayReport) receipts() (receipts []*pb.Receipt, err error) {
	if len(g.Choices) == 0 {
		return nil, errors.New(`the gateway attached none: a request asks for one with "logitgate": {"receipt": true}`)
	}
	for _, c := range g.Choices {
		if c.Receipt == nil {
			return nil, fmt.Errorf("choice %d: %s", c.Choice, c.Missing)
		}
		receipt := new(pb.Receipt)
		if err := lenient.Unmarshal(c.Receipt, receipt); err != nil {
			return nil, err
		}
		receipts = append(receipts, receipt)
	}
	return receipts, nil
}

// check finds what no sidecar writes, and the views rely on.
func check(r *pb.Receipt) error {
	if r.Ending == pb.Ending_ENDING_UNSPECIFIED {
		return errors.New("it has no known ending")
	}
	masses := []float32{r.Threshold}
	collect := func(removals ...*pb.Removed) {
		for _, removed := range removals {
			masses = append(masses, removed.GetMass(), removed.GetBlockedMass())
		}
	}
	collect(r.Values, r.Structure)
	for i, span := range r.Spans {
		if span.Field != nil && int(*span.Field) >= len(r.Fields) {
			return fmt.Errorf("span %d names field %d, of %d", i, *span.Field, len(r.Fields))
		}
		collect(span.Value, span.Structure)
	}
	for i, field := range r.Fields {
		collect(field.Value, field.Structure)
		if err := checkEnum(field.Enum, len(r.Spans)); err != nil {
			return fmt.Errorf("field %d %w", i, err)
		}
		for _, split := range field.Enum.GetSplits() {
			for _, branch := range split.Branches {
				masses = append(masses, branch.Mass)
			}
		}
	}
	const rounding = 1e-3
	for _, mass := range masses {
		if !(0 <= mass && mass <= 1+rounding) { // NaN fails too
			return fmt.Errorf("the mass %v is not between 0 and 1", mass)
		}
	}
	return nil
}

// checkEnum checks the indexes in an enum, which may be nil.
func checkEnum(e *pb.Enum, spans int) error {
	for _, split := range e.GetSplits() {
		if int(split.Span) >= spans {
			return fmt.Errorf("names span %d, of %d", split.Span, spans)
		}
		for _, branch := range split.Branches {
			for _, option := range branch.Options {
				if int(option) >= len(e.Options) {
					return fmt.Errorf("names option %d, of %d", option, len(e.Options))
				}
			}
		}
	}
	return nil
}
