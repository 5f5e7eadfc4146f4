package jsonvalue

import (
	"errors"
	"regexp"
	"strings"

	"logitgate/internal/spec/refusal"
)

// slips are the habits of other languages that end up in files of JSON. Each is told by the text on both sides of the
// place where parsing stopped.
var slips = []struct {
	before string // the characters of which one comes last before it, apart from blanks; empty for any
	after  *regexp.Regexp
	advice string
}{
	{"", regexp.MustCompile(`^(//|/\*|#)`), "JSON has no comments: remove this one, or write the file as YAML"},
	{",", regexp.MustCompile(`^[}\]]`), "JSON has no comma after the last item: remove it"},
	{"{[,:", regexp.MustCompile(`^['“”‘’]`), `JSON's strings take plain double quotes; from Python, write the file with json.dump`},
	{"[,:", regexp.MustCompile(`^(True|False|None)\b`), "JSON has true, false and null; from Python, write the file with json.dump"},
	{"[,:-", regexp.MustCompile(`^(NaN|Infinity)\b`), "JSON has no NaN or Infinity: leave out a bound that is infinite"},
	{"", regexp.MustCompile(`^\x{a0}`), "this is a no-break space: use a plain one"},
	{"}]", regexp.MustCompile(`^[{\[]`), "a comma is missing, or this is JSON Lines: give each value a file of its own"},
	{"}]", regexp.MustCompile("^(```|~~~)"), "this is a Markdown fence: remove it"},
}

// explainSlip adds the likely cause to an error that Parse gave for the text.
func explainSlip(text string, err error) error {
	why, ok := errors.AsType[*refusal.Error](err)
	if !ok || why.Cause != refusal.Malformed {
		return err
	}
	at := offsetOf(text, why.Place)
	before := strings.TrimRight(text[:at], " \t\r\n")
	last := before[max(0, len(before)-1):]
	for _, slip := range slips {
		if (slip.before == "" || strings.ContainsAny(last, slip.before)) && slip.after.MatchString(text[at:]) {
			why.Message += "; " + slip.advice
			break
		}
	}
	return why
}

// offsetOf returns the byte at which a line and column lie.
func offsetOf(text string, place refusal.Place) int {
	line, column := 1, 1
	for at, c := range text {
		if line == place.Line && column == place.Column {
			return at
		}
		column++
		if c == '\n' {
			line++
			column = 1
		}
	}
	return len(text)
}
