package structural

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// cleanSchemas keeps a pattern out of JSON. Its root refers to one of these definitions:
//
//   - value: no string or key matches, at any depth
//   - parameters: the same, but only inside the arrays and objects that are the members of an object
//
// The double negations keep them from declaring keys, which would open closed objects.
const cleanSchemas = `{"$ref": "#/$defs/%s", "$defs": {
	"text": {"not": {"type": "string", "pattern": %s}},
	"inside": {"not": {"not": {"propertyNames": {"$ref": "#/$defs/text"},
		"items": {"$ref": "#/$defs/value"}, "additionalProperties": {"$ref": "#/$defs/value"}}}},
	"value": {"allOf": [{"$ref": "#/$defs/text"}, {"$ref": "#/$defs/inside"}]},
	"parameters": {"not": {"not": {"additionalProperties": {"$ref": "#/$defs/inside"}}}}}}`

// cleanSchema returns a definition of cleanSchemas for the node's excludes.
func (l *lowerer) cleanSchema(n *Node, definition string) *schema.Document {
	texts := spellings(n.Excludes)
	for i, text := range texts {
		texts[i] = regexp.QuoteMeta(text)
	}
	pattern := jsonvalue.AppendQuoted(nil, strings.Join(texts, "|"))
	text := fmt.Sprintf(cleanSchemas, definition, pattern)
	cfg.ChargeJSON(l.Meter, text)
	clean, err := schema.Parse(text)
	if err != nil {
		l.Fail(refusal.Unsupported, n.At, "excludes: %v", err)
		return &schema.Document{Root: &schema.Schema{}}
	}
	return clean
}

func bothOf(a, b *schema.Schema) *schema.Schema {
	return &schema.Schema{Types: schema.AnyType, AllOf: []*schema.Schema{a, b}}
}

// json lowers a JSON value whose strings and keys hold none of the node's excludes.
func (l *lowerer) json(n *Node, options cfg.JSONOptions) *cfg.Node {
	document, at := n.Schema.Document, refusal.At(n.Schema.pointer)
	canHoldStrings := document.Root.Types&(schema.String|schema.Array|schema.Object) != 0
	if len(n.Excludes) == 0 || !canHoldStrings {
		return cfg.JSON(document, options, at)
	}
	clean := l.cleanSchema(n, "value")
	both := &schema.Document{
		Root:   bothOf(clean.Root, document.Root),
		Count:  clean.Count + document.Count,
		Digest: sha256.Sum256(slices.Concat(clean.Digest[:], document.Digest[:])),
	}
	return cfg.JSON(both, options, at)
}
