package policy

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const (
	secondsPerDay = 24 * 60 * 60
	// maxDateBytes leaves room for any real fraction of a second.
	maxDateBytes = 128
	// maxPathBytes is Linux's PATH_MAX.
	maxPathBytes = 4096
)

// dateTime is RFC 3339, in which the time, its seconds and its offset may each be left out.
var dateTime = regexp.MustCompile(
	`^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(?:(:\d\d)(\.\d+)?)?([Zz]|[+-](?:[01]\d|2[0-3]):[0-5]\d)?)?$`)

// daysBetween returns the days from start to end, with a fraction, and negative if end comes first.
func daysBetween(start, end ref.Val) ref.Val {
	from, err := instantOf(start)
	if err != nil {
		return err
	}
	to, err := instantOf(end)
	if err != nil {
		return err
	}
	// A Duration would stop at 292 years.
	seconds := to.Unix() - from.Unix()
	nanoseconds := to.Nanosecond() - from.Nanosecond()
	if seconds%secondsPerDay == 0 && nanoseconds == 0 {
		return types.Int(seconds / secondsPerDay)
	}
	return types.Double((float64(seconds) + float64(nanoseconds)/1e9) / secondsPerDay)
}

// instantOf reads a timestamp, or a date in a string. Its second result is nil, or an error as a value of CEL.
func instantOf(v ref.Val) (time.Time, ref.Val) {
	switch v := v.(type) {
	case types.Timestamp:
		return v.Time, nil
	case types.String:
		if instant, ok := parseInstant(string(v)); ok {
			return instant, nil
		}
		return time.Time{}, types.NewErr("%.40q is not a date such as 2025-01-31, or a time such as 2025-01-31T09:30:00Z", string(v))
	}
	return time.Time{}, types.NewErr("expected a date in a string, found a value of type %s", v.Type().TypeName())
}

func parseInstant(text string) (time.Time, bool) {
	if len(text) > maxDateBytes {
		return time.Time{}, false
	}
	parts := dateTime.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, false
	}
	date := parts[1]
	clock := cmp.Or(parts[2], "00:00")
	seconds := cmp.Or(parts[3], ":00")
	fraction := parts[4]
	offset := cmp.Or(parts[5], "Z")
	if seconds == ":60" { // a leap second, which the date-time format allows
		seconds = ":59"
	}
	instant, err := time.Parse(time.RFC3339, date+"T"+clock+seconds+fraction+strings.ToUpper(offset))
	return instant, err == nil
}

// expands finds what a tool may expand into a way out: a variable at the start, or a dot, a slash, a backslash or
// a NUL that is percent-encoded, once or more.
var expands = regexp.MustCompile(`(?i)^\$[{(]|^\$\w+(/|$)|^%\w+%(/|$)|%(25)*(2e|2f|5c|00)`)

// pathWithin reports whether a path stays in a folder, by its text alone. A relative path starts from the folder
// if that is absolute, and otherwise from where the folder does.
func pathWithin(pathValue, folderValue ref.Val) ref.Val {
	name, folder := string(pathValue.(types.String)), string(folderValue.(types.String))
	if !isPlainPath(folder) || slices.Contains(strings.Split(folder, "/"), "..") {
		return types.NewErr("the folder %.40q is not a plain path with forward slashes", folder)
	}
	if !isPlainPath(name) || expands.MatchString(name) || path.IsAbs(name) && !path.IsAbs(folder) {
		return types.False
	}
	rest := segments(name)
	if prefix := segments(folder); path.IsAbs(name) == path.IsAbs(folder) {
		if len(rest) < len(prefix) || !slices.Equal(rest[:len(prefix)], prefix) {
			return types.False
		}
		rest = rest[len(prefix):]
	}
	// A path that leaves the folder is outside, even if it comes back.
	depth := 0
	for _, segment := range rest {
		if segment == ".." {
			depth--
		} else {
			depth++
		}
		if depth < 0 {
			return types.False
		}
	}
	return types.True
}

// isPlainPath rules out what some system or tool would read as leading elsewhere: a backslash, a control
// character, a drive or a URL's scheme, a home folder, and blanks that it may trim.
func isPlainPath(name string) bool {
	if name == "" || len(name) > maxPathBytes || name != strings.TrimSpace(name) {
		return false
	}
	first, _, _ := strings.Cut(name, "/")
	startsElsewhere := name[0] == '~' || strings.Contains(first, ":")
	hasOddCharacter := strings.Contains(name, `\`) || strings.ContainsFunc(name, unicode.IsControl)
	// Windows trims dots and blanks, so it may read ".. " or "..." as another segment.
	isOddSegment := func(segment string) bool { return segment != ".." && strings.Trim(segment, ". ") == "" }
	return !startsElsewhere && !hasOddCharacter && !slices.ContainsFunc(segments(name), isOddSegment)
}

// segments splits a path, and leaves out the segments that lead nowhere.
func segments(name string) []string {
	return slices.DeleteFunc(strings.Split(name, "/"), func(s string) bool { return s == "" || s == "." })
}
