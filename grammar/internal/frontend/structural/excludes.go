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

// cleanSchema keeps a pattern out of the strings and keys of JSON, at any depth. The double negation keeps it from
// declaring keys, which would open closed objects.
const cleanSchema = `{"$ref": "#/$defs/value", "$defs": {
	"text": {"not": {"type": "string", "pattern": %s}},
	"inside": {"not": {"not": {"propertyNames": {"$ref": "#/$defs/text"},
		"items": {"$ref": "#/$defs/value"}, "additionalProperties": {"$ref": "#/$defs/value"}}}},
	"value": {"allOf": [{"$ref": "#/$defs/text"}, {"$ref": "#/$defs/inside"}]}}}`

// excluded returns a pattern for any of the node's excludes, or "" if it has none.
func excluded(n *Node) string {
	texts := spellings(n.Excludes)
	for i, text := range texts {
		texts[i] = regexp.QuoteMeta(text)
	}
	return strings.Join(texts, "|")
}

// clean returns cleanSchema for the node's excludes.
func (l *lowerer) clean(n *Node) *schema.Document {
	pattern := jsonvalue.AppendQuoted(nil, excluded(n))
	text := fmt.Sprintf(cleanSchema, pattern)
	cfg.ChargeJSON(l.Meter, text)
	clean, err := schema.Parse(text)
	if err != nil {
		l.Fail(refusal.Unsupported, n.At, "excludes: %v", err)
		return &schema.Document{Root: &schema.Schema{}}
	}
	return clean
}

// json lowers a JSON value whose strings and keys hold none of the node's excludes.
func (l *lowerer) json(n *Node, options cfg.JSONOptions) *cfg.Node {
	document, at := n.Schema.Document, refusal.At(n.Schema.pointer)
	canHoldStrings := document.Root.Types&(schema.String|schema.Array|schema.Object) != 0
	if len(n.Excludes) == 0 || !canHoldStrings {
		return cfg.JSON(document, options, at)
	}
	clean := l.clean(n)
	both := &schema.Document{
		Root:   &schema.Schema{Types: schema.AnyType, AllOf: []*schema.Schema{clean.Root, document.Root}},
		Count:  clean.Count + document.Count,
		Digest: sha256.Sum256(slices.Concat(clean.Digest[:], document.Digest[:])),
	}
	return cfg.JSON(both, options, at)
}
