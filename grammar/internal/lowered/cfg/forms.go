package cfg

import (
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/memo"
)

// schemaGrowth is about how many times larger than its text a parsed schema is. A normal form keeps its schema alive.
const schemaGrowth = 12

// Forms remembers the normal forms that front ends have made, since requests repeat most of their tools.
// A form holds expressions, so all builders that share one Forms must share their Exprs too.
type Forms struct {
	known   memo.Table[FormKey, normal.Result]
	account *memo.Account
}

// A FormKey says what a normal form was made from.
type FormKey struct {
	Text    string // of the schema
	Options normal.Options
}

// NewForms returns an empty store that counts against a pool.
func NewForms(pool *memo.Pool) *Forms {
	f := &Forms{}
	f.account = pool.Open(func() { f.known.Clear() })
	return f
}

// Find returns the form with a key, and calls normalize if it has none. A nil Forms remembers nothing.
func (f *Forms) Find(key FormKey, normalize func() (normal.Result, error)) (normal.Result, error) {
	if f == nil {
		return normalize()
	}
	if known := f.known.Find(key); known != nil {
		return *known, nil
	}
	result, err := normalize()
	if err != nil {
		return result, err
	}
	return *f.known.Keep(f.account, key, &result, int(result.Footprint)+schemaGrowth*len(key.Text)), nil
}
