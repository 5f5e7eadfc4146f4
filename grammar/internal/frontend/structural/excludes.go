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

// cleanValues is the schema of the values in which no string or key matches a pattern. The double negation keeps
// it from declaring keys, which would open closed objects.
const cleanValues = `{"$ref": "#/$defs/value", "$defs": {
	"text": {"not": {"type": "string", "pattern": %s}},
	"value": {"not": {"not": {
		"$ref": "#/$defs/text", "propertyNames": {"$ref": "#/$defs/text"},
		"items": {"$ref": "#/$defs/value"}, "additionalProperties": {"$ref": "#/$defs/value"}}}}}}`

// json lowers a JSON value whose strings and keys hold none of the node's excludes.
func (l *lowerer) json(n *Node, document *schema.Document, options cfg.JSONOptions) *cfg.Node {
	at := refusal.At(n.Schema.pointer)
	if len(n.Excludes) == 0 || document.Root.Types&^withInteger(scalars) == 0 {
		return cfg.JSON(document, options, at)
	}
	texts := spellings(n.Excludes)
	for i, text := range texts {
		texts[i] = regexp.QuoteMeta(text)
	}
	clean, err := schema.Parse(fmt.Sprintf(cleanValues, jsonvalue.AppendQuoted(nil, strings.Join(texts, "|"))))
	if err != nil {
		l.Fail(refusal.Unsupported, n.At, "excludes: %v", err)
		return cfg.Choice()
	}
	// A new root, because the old one is also the schema of every item and member.
	clean.Root = &schema.Schema{Types: schema.AnyType, AllOf: []*schema.Schema{clean.Root, document.Root}}
	clean.Digest = sha256.Sum256(slices.Concat(clean.Digest[:], document.Digest[:]))
	clean.Count += document.Count
	return cfg.JSON(clean, options, at)
}
