package client

import pb "logitgate/proto/logitgate/v1"

// JSONSchema returns the spec of a JSON Schema, with the default options.
func JSONSchema(text string) *Spec { return &Spec{Kind: &pb.Spec_JsonSchema{JsonSchema: text}} }

// Regex returns the spec of the outputs that match a pattern as a whole.
func Regex(pattern string) *Spec { return &Spec{Kind: &pb.Spec_Regex{Regex: pattern}} }

// Choice returns the spec whose output is one of the texts.
func Choice(texts ...string) *Spec {
	return &Spec{Kind: &pb.Spec_Choice{Choice: &pb.Choice{Texts: texts}}}
}

// GBNF returns the spec of a grammar as llama.cpp and xgrammar take it.
func GBNF(text string) *Spec { return &Spec{Kind: &pb.Spec_Gbnf{Gbnf: text}} }

// Lark returns the spec of a grammar in a subset of Lark.
func Lark(text string) *Spec { return &Spec{Kind: &pb.Spec_Lark{Lark: text}} }

// StructuralTag returns the spec of a structural tag in xgrammar's JSON format.
func StructuralTag(text string) *Spec {
	return &Spec{Kind: &pb.Spec_StructuralTag{StructuralTag: text}}
}

// Tools returns the spec of tool calls. The text is a JSON array of OpenAI-style tools, or an object that has
// them as "tools", with a tool choice and a response schema.
func Tools(text string) *Spec { return &Spec{Kind: &pb.Spec_Tools{Tools: text}} }
