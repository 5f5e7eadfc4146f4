package server

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/jsonvalue"
	pb "logitgate/proto/logitgate/v1"
)

var (
	orders = map[pb.KeyOrder]grammar.Order{
		pb.KeyOrder_KEY_ORDER_UNSPECIFIED: grammar.DeclaredOrder,
		pb.KeyOrder_KEY_ORDER_DECLARED:    grammar.DeclaredOrder,
		pb.KeyOrder_KEY_ORDER_ANY:         grammar.AnyOrder,
	}
	whitespaces = map[pb.Whitespace]grammar.Whitespace{
		pb.Whitespace_WHITESPACE_UNSPECIFIED: grammar.FlexibleWhitespace,
		pb.Whitespace_WHITESPACE_FLEXIBLE:    grammar.FlexibleWhitespace,
		pb.Whitespace_WHITESPACE_COMPACT:     grammar.CompactWhitespace,
		pb.Whitespace_WHITESPACE_SPACED:      grammar.SpacedWhitespace,
	}
	causes = map[grammar.Cause]pb.RefusalCause{
		grammar.Malformed:     pb.RefusalCause_REFUSAL_CAUSE_MALFORMED,
		grammar.Unsupported:   pb.RefusalCause_REFUSAL_CAUSE_UNSUPPORTED,
		grammar.Unsatisfiable: pb.RefusalCause_REFUSAL_CAUSE_UNSATISFIABLE,
		grammar.TooLarge:      pb.RefusalCause_REFUSAL_CAUSE_TOO_LARGE,
	}
)

func (s *service) Compile(_ context.Context, request *pb.CompileRequest) (_ *pb.CompileResponse, err error) {
	defer containPanic(&err)
	spec, err := decodeSpec(request.Spec)
	if err != nil {
		return nil, err
	}
	compile := s.Grammars.Compile
	if request.Pin {
		compile = s.Grammars.Pin
	}
	entry, err := compile(spec)
	if refusal, ok := errors.AsType[*grammar.Error](err); ok {
		return &pb.CompileResponse{Refusal: &pb.Refusal{
			Cause: causes[refusal.Cause], Pointer: wireText(refusal.Pointer), Message: wireText(refusal.Message),
			Line: uint32(refusal.Line), Column: uint32(refusal.Column),
		}}, nil
	}
	if errors.Is(err, grammarcache.ErrPinBudget) {
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	}
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	response := &pb.CompileResponse{GrammarId: entry.ID}
	for _, note := range entry.Notes {
		response.Notes = append(response.Notes, &pb.Note{Pointer: wireText(note.Pointer), Message: wireText(note.Message)})
	}
	return response, nil
}

func decodeSpec(spec *pb.Spec) (grammar.Spec, error) {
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
		Order: order, ClosedObjects: options.GetClosedObjects(), Whitespace: whitespace,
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
		list := []byte{'['}
		for i, text := range k.Choice.GetTexts() {
			if i > 0 {
				list = append(list, ',')
			}
			list = jsonvalue.AppendQuoted(list, text)
		}
		return grammar.Choice, string(append(list, ']'))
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

// wireText mends a message that quotes half a character, which protobuf would refuse to send.
func wireText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
