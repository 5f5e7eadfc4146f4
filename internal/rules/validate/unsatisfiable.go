package validate

import (
	"errors"

	"logitgate/grammar"
)

// Unsatisfiable reports whether a schema, read with open objects, is proved to have no valid value.
func Unsatisfiable(schema string) bool {
	_, err := compileMasks(schema, Open)
	refusal, refused := errors.AsType[*grammar.Error](err)
	return refused && refusal.Cause == grammar.Unsatisfiable
}
