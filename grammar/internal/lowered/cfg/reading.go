package cfg

import (
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// These are the work of reading JSON, with the schemas in it. Most of it is memory.
const (
	jsonValueWork = 6
	jsonCopies    = 3 // of a text: as it came, with its escapes decoded, and as it is hashed
)

// ChargeJSON counts the work of reading a JSON text, before it is read. Readers take time and memory in proportion to
// their bytes and values.
func ChargeJSON(meter *work.Compile, text string) {
	if len(text) > schema.MaxSize {
		return // it is refused unread
	}
	meter.Spend(jsonValueWork*jsonvalue.MostValues(text) + jsonCopies*len(text)/work.BytesPerUnit)
}
