package structural

import (
	"logitgate/grammar/internal/store/memo"
	"logitgate/internal/spec/schema"
)

const (
	// documentBudget holds some thousands of tools.
	documentBudget = 16 << 20
	// documentGrowth is about how many times larger than its text a parsed schema is.
	documentGrowth = 12
)

// Requests repeat most of their tools, so the schemas that have been read are kept by their text.
// Reading needs no vocabulary, which is why they do not belong to a compiler.
var (
	documents       memo.Table[string, schema.Document]
	documentAccount = memo.NewPool(documentBudget).Open(func() { documents.Clear() })
)

func parseSchema(text string) (*schema.Document, error) {
	if known := documents.Find(text); known != nil {
		return known, nil
	}
	document, err := schema.Parse(text)
	if err != nil {
		return nil, err
	}
	return documents.Keep(documentAccount, text, document, 1024+documentGrowth*len(text)), nil
}
