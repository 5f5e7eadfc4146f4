package schema

import (
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// maxSuggestions bounds the distinct unknown keywords that are compared with the known ones.
const maxSuggestions = 10_000

// otherNames maps what older drafts and validation libraries call a keyword to its name.
var otherNames = map[string]string{
	"min": "minimum", "max": "maximum", "regex": "pattern", "divisibleby": "multipleOf", "extends": "allOf",
	"disallow": "not", "unique": "uniqueItems",
}

var foldedKeywords = func() (folded [annotation]string) {
	for k, entry := range keywords {
		folded[k] = fold(entry.name)
	}
	return folded
}()

// noteUnknown notes an unknown keyword that looks like a slip for one with an effect. Others are extensions,
// of which only x-guidance is meant for a mask.
func (r *reader) noteUnknown(member jsonvalue.Member) {
	if member.Name == "x-guidance" {
		r.note(member.Value, "x-guidance holds llguidance's options, which have no effect; set the spec's own options")
		return
	}
	meant, seen := r.suggestions[member.Name]
	if !seen && len(r.suggestions) < maxSuggestions {
		meant = suggest(member.Name)
		put(&r.suggestions, member.Name, meant)
	}
	if meant != "" {
		note := Note{Code: MisspeltKeyword, Written: member.Name, Meant: meant}
		r.noteAs(note, member.Value, "unknown keyword %q is ignored; did you mean %q?", member.Name, meant)
	}
}

// isExtension reports whether a name is marked as an extension, or as a keyword that was turned off.
func isExtension(name string) bool {
	return strings.HasPrefix(name, "x-") || strings.HasPrefix(name, "_")
}

// suggest returns the keyword that is nearest to an unknown name, or "" if none is near.
func suggest(name string) string {
	if isExtension(name) {
		return ""
	}
	name = fold(name)
	if meant, ok := otherNames[name]; ok {
		return meant
	}
	for edits := range 3 {
		for k, known := range foldedKeywords {
			// A short keyword is a few edits from many ordinary words.
			if len(known) >= 4*edits && withinEdits(name, known, edits) {
				return keywords[k].name
			}
		}
	}
	return ""
}

// fold drops case and punctuation.
func fold(name string) string {
	return strings.Map(func(c rune) rune {
		if c == '_' || c == '-' || c == '$' || c == ' ' {
			return -1
		}
		return c
	}, strings.ToLower(name))
}

// withinEdits reports whether so many insertions, deletions, changes and swaps can turn a into b.
func withinEdits(a, b string, edits int) bool {
	if len(a) > len(b)+edits || len(b) > len(a)+edits {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	if a == "" || b == "" {
		return true // what is left of the other is within the edits, by the test of lengths
	}
	edits--
	if edits < 0 {
		return false
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return withinEdits(a[1:], b[1:], edits) || withinEdits(a[1:], b, edits) || withinEdits(a, b[1:], edits) ||
		swapped && withinEdits(a[2:], b[2:], edits)
}
