package warm

import (
	"errors"
	"fmt"

	"logitgate/grammar"
	"logitgate/grammarcache"
)

// InCase says which of a file's cases an error is about, if it has several.
func InCase(index, cases int, err error) error {
	if cases > 1 {
		return fmt.Errorf("case %d: %w", index, err)
	}
	return err
}

// inCaseOf is InCase for the error of a pin, which may be nil or about no one case.
func inCaseOf(err error, cases int) error {
	if failed, ok := errors.AsType[*grammarcache.SpecError](err); ok {
		return InCase(failed.Index, cases, err)
	}
	return err
}

// Notes returns the notes on a file's specs. A spec that is refused has none.
func Notes(specs []grammar.Spec) (notes []grammar.Note) {
	for i, spec := range specs {
		source, err := grammar.Parse(spec)
		if err != nil {
			continue
		}
		for _, note := range source.Notes() {
			if len(specs) > 1 {
				note.Message += fmt.Sprintf(" (case %d)", i)
			}
			notes = append(notes, note)
		}
	}
	return notes
}
