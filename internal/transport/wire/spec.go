// Package wire converts specs and refusals between the grammar package and the gRPC contract.
package wire

import (
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
	pb "logitgate/proto/logitgate/v1"
)

var (
	orders = map[pb.KeyOrder]grammar.Order{
		pb.KeyOrder_KEY_ORDER_UNSPECIFIED: 0,
		pb.KeyOrder_KEY_ORDER_DECLARED:    grammar.DeclaredOrder,
		pb.KeyOrder_KEY_ORDER_ANY:         grammar.AnyOrder,
		pb.KeyOrder_KEY_ORDER_LOOSE:       grammar.LooseOrder,
	}
	whitespaces = map[pb.Whitespace]grammar.Whitespace{
		pb.Whitespace_WHITESPACE_UNSPECIFIED: grammar.FlexibleWhitespace,
		pb.Whitespace_WHITESPACE_FLEXIBLE:    grammar.FlexibleWhitespace,
		pb.Whitespace_WHITESPACE_COMPACT:     grammar.CompactWhitespace,
		pb.Whitespace_WHITESPACE_SPACED:      grammar.SpacedWhitespace,
	}
	causes = map[pb.RefusalCause]grammar.Cause{
		pb.RefusalCause_REFUSAL_CAUSE_MALFORMED:     grammar.Malformed,
		pb.RefusalCause_REFUSAL_CAUSE_UNSUPPORTED:   grammar.Unsupported,
		pb.RefusalCause_REFUSAL_CAUSE_UNSATISFIABLE: grammar.Unsatisfiable,
		pb.RefusalCause_REFUSAL_CAUSE_TOO_LARGE:     grammar.TooLarge,
	}
)

// encoded returns the contract's name for a value: the one that is not "unspecified".
func encoded[Name ~int32, Value comparable](table map[Name]Value, value Value) (name Name) {
	for candidate, meaning := range table {
		if meaning == value {
			name = max(name, candidate)
		}
	}
	return name
}

// DecodeSpec reads a request's spec. Its errors have the status INVALID_ARGUMENT.
func DecodeSpec(spec *pb.Spec) (grammar.Spec, error) {
	kind, text := decodeKind(spec)
	if kind == 0 {
		return grammar.Spec{}, status.Error(codes.InvalidArgument,
			"the spec needs one of json_schema, regex, choice, gbnf, lark, structural_tag and tools")
	}
	options := spec.JsonOptions
	order, ok := orders[options.GetOrder()]
	if !ok {
		return grammar.Spec{}, status.Errorf(codes.InvalidArgument, "unknown key order %v", options.Order)
	}
	whitespace, ok := whitespaces[options.GetWhitespace()]
	if !ok {
		return grammar.Spec{}, status.Errorf(codes.InvalidArgument, "unknown whitespace %v", options.Whitespace)
	}
	think := spec.Think
	return grammar.Spec{Kind: kind, Text: text, Options: grammar.Options{
		Order: order, Whitespace: whitespace,
		OpenObjects: options.GetOpenObjects(), ClosedObjects: options.GetClosedObjects(),
		Think: grammar.Think{Start: think.GetStart(), End: think.GetEnd(), MaxTokens: int(think.GetMaxTokens())},
	}}, nil
}

func decodeKind(spec *pb.Spec) (kind grammar.Kind, text string) {
	switch k := spec.GetKind().(type) {
	case *pb.Spec_JsonSchema:
		return grammar.JSONSchema, k.JsonSchema
	case *pb.Spec_Regex:
		return grammar.Regex, k.Regex
	case *pb.Spec_Choice:
		return grammar.Choice, jsonList(k.Choice.GetTexts())
	case *pb.Spec_Gbnf:
		return grammar.GBNF, k.Gbnf
	case *pb.Spec_Lark:
		return grammar.Lark, k.Lark
	case *pb.Spec_StructuralTag:
		return grammar.StructuralTag, k.StructuralTag
	case *pb.Spec_Tools:
		return grammar.Tools, k.Tools
	}
	return 0, ""
}

// jsonList writes texts as a JSON array. It builds no tree, which would take many times what the request has claimed.
func jsonList(texts []string) string {
	size := len("[]")
	for _, text := range texts {
		size += len(text) + len(`"",`)
	}
	list := append(make([]byte, 0, size), '[')
	for i, text := range texts {
		if i > 0 {
			list = append(list, ',')
		}
		list = jsonvalue.AppendQuoted(list, text)
	}
	return string(append(list, ']'))
}

// EncodeSpec is the inverse of DecodeSpec. It parses the spec first, since the contract cannot carry every
// malformed one. A refusal is a *grammar.Error.
func EncodeSpec(spec grammar.Spec) (*pb.Spec, error) {
	if _, err := grammar.Parse(spec); err != nil {
		return nil, err
	}
	o := spec.Options
	message := &pb.Spec{JsonOptions: &pb.JsonOptions{
		Order: encoded(orders, o.Order), OpenObjects: o.OpenObjects, Whitespace: encoded(whitespaces, o.Whitespace),
	}}
	if o.Think.End != "" {
		message.Think = &pb.Think{Start: o.Think.Start, End: o.Think.End, MaxTokens: uint32(o.Think.MaxTokens)}
	}
	if !utf8.ValidString(spec.Text) || int(message.Think.GetMaxTokens()) != o.Think.MaxTokens {
		return nil, &grammar.Error{
			Cause: grammar.Malformed, Message: "a spec must be UTF-8, and its budget for reasoning must fit 32 bits",
		}
	}
	switch spec.Kind {
	case grammar.JSONSchema:
		message.Kind = &pb.Spec_JsonSchema{JsonSchema: spec.Text}
	case grammar.Regex:
		message.Kind = &pb.Spec_Regex{Regex: spec.Text}
	case grammar.Choice:
		list, err := jsonvalue.Parse(spec.Text)
		if err != nil {
			return nil, err
		}
		choice := &pb.Choice{}
		for _, item := range list.Items {
			choice.Texts = append(choice.Texts, item.Text)
		}
		message.Kind = &pb.Spec_Choice{Choice: choice}
	case grammar.GBNF:
		message.Kind = &pb.Spec_Gbnf{Gbnf: spec.Text}
	case grammar.Lark:
		message.Kind = &pb.Spec_Lark{Lark: spec.Text}
	case grammar.StructuralTag:
		message.Kind = &pb.Spec_StructuralTag{StructuralTag: spec.Text}
	case grammar.Tools:
		message.Kind = &pb.Spec_Tools{Tools: spec.Text}
	}
	return message, nil
}

// EncodeRefusal returns a refusal as the contract has it.
func EncodeRefusal(e *grammar.Error) *pb.Refusal {
	return &pb.Refusal{
		Cause: encoded(causes, e.Cause), Pointer: Text(e.Pointer), Message: Text(e.Message),
		Line: uint32(e.Line), Column: uint32(e.Column),
	}
}

// DecodeRefusal is the inverse of EncodeRefusal.
func DecodeRefusal(r *pb.Refusal) *grammar.Error {
	return &grammar.Error{Cause: causes[r.Cause], Pointer: r.Pointer, Message: r.Message, Line: int(r.Line), Column: int(r.Column)}
}

// Text mends a message that quotes half a character, which protobuf would refuse to send.
func Text(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
