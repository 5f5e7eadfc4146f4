package neutral

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/receiptoptions"
	pb "logitgate/proto/logitgate/v1"
)

const (
	// OwnKey is the member that holds a request's Options and a response's Report, in every API.
	OwnKey = "logitgate"

	// OptionsAt points at a request's options.
	OptionsAt = "/" + OwnKey
	// ReceiptAt points at the option that asks for a receipt.
	ReceiptAt = OptionsAt + "/receipt"
	// NoneOfTheseAt points at the option that gives enums a way out.
	NoneOfTheseAt = OptionsAt + "/none_of_these"
)

// Options are what a request says to the gateway itself. An empty mode leaves the choice to the policy.
type Options struct {
	Mode       policy.Mode // of whatever has none of its own
	AnswerMode policy.Mode
	ToolModes  map[string]policy.Mode
	Receipt    *pb.ReceiptOptions // nil unless one is asked for

	NoneOfThese ChosenEnums
}

// ChosenEnums are the pointers of the values whose enums get a way out, in the answer and in each tool's arguments.
type ChosenEnums struct {
	Answer []string
	Tools  map[string][]string
}

// ReadOptions reads the member OwnKey of a request, such as {"mode": "soft", "tools": {"pay": "strict"}}, or nil.
func ReadOptions(written *jsonvalue.Value) (Options, error) {
	var options Options
	if written != nil && !written.Is(jsonvalue.Object) {
		return options, malformedOptions()
	}
	for _, member := range written.AsMembers() {
		var err error
		switch member.Name {
		case "mode":
			options.Mode, err = readMode(member.Value)
		case "schema":
			options.AnswerMode, err = readMode(member.Value)
		case "tools":
			options.ToolModes, err = readToolModes(member.Value)
		case "receipt":
			options.Receipt, err = readReceiptOptions(member.Value)
		case "none_of_these":
			options.NoneOfThese, err = readChosenEnums(member.Value)
		default:
			err = malformedOptions()
		}
		if err != nil {
			return options, err
		}
	}
	return options, nil
}

func malformedOptions() error {
	return Refuse(OptionsAt,
		"%s must be an object with any of mode, schema, receipt, none_of_these and tools, which is an object of modes", OwnKey)
}

func readMode(written *jsonvalue.Value) (policy.Mode, error) {
	mode, err := policy.ParseMode(written.AsString())
	if err != nil {
		return "", Refuse(Pointer(written), "%s: %v", Pointer(written), err)
	}
	return mode, nil
}

func readToolModes(written *jsonvalue.Value) (map[string]policy.Mode, error) {
	if !written.Is(jsonvalue.Object) {
		return nil, malformedOptions()
	}
	modes := map[string]policy.Mode{}
	for _, tool := range written.Members {
		mode, err := readMode(tool.Value)
		if err != nil {
			return nil, err
		}
		modes[tool.Name] = mode
	}
	return modes, nil
}

// readChosenEnums reads an object such as {"schema": ["/category"], "tools": {"file": ["/labels/*"]}}.
func readChosenEnums(written *jsonvalue.Value) (chosen ChosenEnums, err error) {
	tools := written.At("tools")
	hasOthers := len(written.Without("schema", "tools").AsMembers()) > 0
	if !written.Is(jsonvalue.Object) || hasOthers || tools != nil && !tools.Is(jsonvalue.Object) {
		const message = `%s must be an object such as {"schema": ["/a"], "tools": {"name": ["/b"]}}`
		return chosen, Refuse(NoneOfTheseAt, message, NoneOfTheseAt)
	}
	chosen.Tools = map[string][]string{}
	for _, tool := range tools.AsMembers() {
		chosen.Tools[tool.Name], err = readPointers(tool.Value)
		if err != nil {
			return chosen, err
		}
	}
	if list := written.At("schema"); list != nil {
		chosen.Answer, err = readPointers(list)
	}
	return chosen, err
}

func readPointers(list *jsonvalue.Value) (pointers []string, err error) {
	isWrong := func(v *jsonvalue.Value) bool { return !v.Is(jsonvalue.String) || !jsontext.Pointer(v.Text).IsValid() }
	if !list.Is(jsonvalue.Array) || len(list.Items) > policy.MaxWaysOut || slices.ContainsFunc(list.Items, isWrong) {
		at := Pointer(list)
		return nil, Refuse(at, "%s must be an array of up to %d JSON pointers, such as /category or /labels/*", at, policy.MaxWaysOut)
	}
	for _, item := range list.Items {
		pointers = append(pointers, item.Text)
	}
	return pointers, nil
}

// readReceiptOptions returns nil if the request asks for no receipt.
func readReceiptOptions(written *jsonvalue.Value) (*pb.ReceiptOptions, error) {
	malformed := Refuse(ReceiptAt, "%s must be true, or an object with a number as threshold and a boolean as abstain", ReceiptAt)
	switch written.Kind {
	case jsonvalue.Null, jsonvalue.False:
		return nil, nil
	case jsonvalue.True, jsonvalue.Object:
	default:
		return nil, malformed
	}
	options := new(pb.ReceiptOptions)
	for _, member := range written.Members {
		switch kind := member.Value.Kind; {
		case member.Name == "threshold" && kind == jsonvalue.Number:
			threshold, _ := strconv.ParseFloat(member.Value.Text, 32) // too large a number is infinite, and refused below
			options.Threshold = float32(threshold)
		case member.Name == "abstain" && (kind == jsonvalue.True || kind == jsonvalue.False):
			options.Abstain = kind == jsonvalue.True
		default:
			return nil, malformed
		}
	}
	if err := receiptoptions.Check(options); err != nil {
		return nil, Refuse(ReceiptAt, "%v", err)
	}
	return options, nil
}
