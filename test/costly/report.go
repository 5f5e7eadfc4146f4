package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// report prints and saves the worst find of each cost, and all that fail the search. It returns those as an error.
func (s *search) report(w io.Writer, folder string) (failures error) {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	fmt.Fprintf(w, "%d trials, of which %d were refused. %d passed a limit once, and not again on fresh stores.\n",
		s.trials, s.refused, s.unconfirmed)
	for _, c := range s.climbs {
		slices.SortFunc(c.worst, func(a, b *find) int { return cmp.Compare(b.value, a.value) })
		for i, f := range c.worst {
			if i == 0 || c.passedBy(f.value) {
				failures = errors.Join(failures, s.reportFind(w, filepath.Join(folder, fmt.Sprintf("%s-%d.json", c.name, i+1)), c.cost, f))
			}
		}
	}
	for i, l := range s.losses {
		path := filepath.Join(folder, fmt.Sprintf("lost-%d.json", i+1))
		failures = errors.Join(failures, fmt.Errorf("%s: %w", path, errLost), saveCase(path, l.err.Error(), l.trial, nil))
	}
	return failures
}

func (s *search) reportFind(w io.Writer, path string, c cost, f *find) error {
	if !f.confirmed {
		if err := s.confirm(c, f); err != nil {
			return err
		}
	}
	summary := c.describe(f.value)
	fmt.Fprintf(w, "\n%s: %s\n  %s, %d bytes: %.300q\n  %v\n",
		summary, path, kinds[f.trial.Spec.Kind].name, len(f.trial.Spec.Text), f.trial.Spec.Text, f.measured)
	err := saveCase(path, summary, f.trial, f.measured)
	if c.passedBy(f.value) {
		return errors.Join(err, fmt.Errorf("%s: %s", path, summary))
	}
	return err
}

func (c cost) describe(value float64) string {
	text := fmt.Sprintf("%s is %.1f %s", c.name, value, c.unit)
	if c.limit > 0 {
		text += fmt.Sprintf(", of %.0f", c.limit)
	}
	return text
}
