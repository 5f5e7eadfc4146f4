package cfg

import (
	"testing"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/memo"
)

func TestAFormIsMadeOnceForEachTextAndOptions(t *testing.T) {
	forms := NewForms(memo.NewPool(1 << 20))
	find := func(text string, open bool) *normal.Value {
		result, err := forms.Find(FormKey{text, normal.Options{Open: open}}, func() (normal.Result, error) {
			return normal.Result{Root: &normal.Value{}}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return result.Root
	}
	first := find("{}", false)
	if find("{}", false) != first {
		t.Error("the same form was made twice")
	}
	if find("{}", true) == first || find("true", false) == first {
		t.Error("another schema, or other options, got the same form")
	}
}
