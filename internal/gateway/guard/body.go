package guard

import (
	"slices"
	"strings"
)

const blanks = " \t\r\n"

var (
	// byteOrderMarks are those of UTF-8, UTF-16 and UTF-32, in all of which Python reads JSON.
	byteOrderMarks = []string{"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff", "\x00\x00\xfe\xff"}
	// requestStarts are how JSON with a request in it can begin.
	requestStarts = []string{`{"`, `{}`, `[{`, `[[`}

	paddingRemover = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", "\x00", "")
)

// MayBeJSON reports whether a body that starts with head could be a request in JSON, in any encoding.
func MayBeJSON(head string) bool {
	for _, mark := range byteOrderMarks {
		head = strings.TrimPrefix(head, mark)
	}
	if strings.HasPrefix(head, strings.Repeat("\x00", 8)) {
		return false // no encoding has so many, and a silent recording does
	}
	head = paddingRemover.Replace(head)
	return slices.ContainsFunc(requestStarts, func(start string) bool {
		return strings.HasPrefix(head, start) || strings.HasPrefix(start, head)
	})
}

// FindConstraintInLines is FindConstraint for a body that may also be blank, or have one value of JSON on each line.
func FindConstraintInLines(text string) (at string, err error) {
	at, whole := FindConstraint(text)
	if whole == nil {
		return at, nil
	}
	for line := range strings.Lines(text) {
		if strings.TrimLeft(line, blanks) == "" {
			continue
		}
		at, err := FindConstraint(line)
		if err != nil {
			return "", whole
		}
		if at != "" {
			return at, nil
		}
	}
	return "", nil
}
