package lint

import (
	"regexp"
	"strings"

	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

// A statedRule is a way to put a constraint into words.
type statedRule struct {
	types    schema.Types
	phrase   *regexp.Regexp
	enforced func(value) bool // whether a keyword already says it
	keywords string           // that would, for the fix
}

const (
	numeral = `-?\d+(?:[.,]\d+)*`
	atMost  = `\b(?:at most|(?:no|not) (?:more|longer|greater) than|up to|` +
		`max(?:imum|\.)?(?: (?:value|length))?(?: of| is|:)?|(?:not|cannot) exceed|limited to) ` + numeral
	atLeast = `\b(?:at least|(?:no|not) (?:less|fewer|shorter) than|min(?:imum|\.)?(?: (?:value|length))?(?: of| is|:)?) ` + numeral
	between = `(?:\bbetween ` + numeral + ` and |` +
		`\b(?:from|range(?: of| is|:)?|scale of) ` + numeral + ` ?(?:to|-|–) ?|` +
		`\(` + numeral + ` ?(?:to|-|–) ?)` + numeral
	letters = ` (?:characters|chars|letters)\b`
	quoted  = "['\"`][^'\"`]{1,40}['\"`]"
)

func phrase(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)` + pattern) }

var statedRules = []statedRule{
	{
		types: schema.Number, keywords: `"minimum" and "maximum"`,
		phrase:   phrase(between),
		enforced: func(v value) bool { return v.hasMinimum() && v.hasMaximum() },
	},
	{
		types: schema.Number, keywords: `"maximum"`,
		phrase:   phrase(atMost + `|\bmust be (?:less than|below|under) ` + numeral),
		enforced: value.hasMaximum,
	},
	{
		types: schema.Number, keywords: `"minimum"`,
		phrase: phrase(atLeast + `|\bmust be (?:greater than|above) ` + numeral +
			`|\b(?:must be (?:a )?(?:positive|non-?negative)|(?:positive|non-?negative) integer)`),
		enforced: value.hasMinimum,
	},
	{
		types: schema.String, keywords: `"maxLength"`,
		phrase:   phrase(`(?:` + atMost + `|` + between + `|\bunder \d+)` + letters),
		enforced: hasString(func(s *schema.Strings) bool { return s.MaxLength < schema.Unbounded }),
	},
	{
		types: schema.String, keywords: `"minLength"`,
		phrase:   phrase(atLeast + letters),
		enforced: hasString(func(s *schema.Strings) bool { return s.MinLength > 0 }),
	},
	{
		types: schema.String, keywords: `"format" or "pattern"`,
		phrase:   phrase(`\b(?:yyyy[-/]mm[-/]dd|(?:mm[-/]dd|dd[-/]mm)[-/]yyyy|hh:mm|iso[ -]?8601|rfc ?3339)`),
		enforced: hasString(hasFormat),
	},
	{
		types: schema.String, keywords: `"format" or "pattern"`,
		phrase: phrase(`\bmust (?:be (?:an? )?(?:valid )?(?:e-?mail|url|uri|uuid|lower-?case|upper-?case)\b|` +
			`(?:start|begin|end) with|match the (?:pattern|regex))`),
		enforced: hasString(hasFormat),
	},
	{
		types: schema.String, keywords: `"enum"`,
		phrase: phrase(`\b(?:must be one of\b|one of(?: the following)?:|(?:one of|either|can be|must be) ` + quoted + `(?:,| or)|` +
			`(?:allowed|valid|possible|accepted|supported|permitted) (?:values|options)(?: are|:)|` +
			`(?:options|choices)(?: are:?|:) ['"]?[\w -]+['"]?(?:,| or| and))`),
		enforced: hasString(hasFormat),
	},
	{
		types: schema.Array, keywords: `"maxItems"`,
		phrase: phrase(atMost + ` (?:\w+ )?\w+s\b`),
		enforced: func(v value) bool {
			_, most := v.parts.ItemCounts()
			return most < schema.Unbounded
		},
	},
	{
		types: schema.Array, keywords: `"minItems"`,
		phrase: phrase(atLeast + `|^at least one\b|` +
			`\b(?:must (?:\w+ at least one|not be empty)|at least one (?:\w+ ){0,2}(?:required|must))\b`),
		enforced: func(v value) bool {
			least, _ := v.parts.ItemCounts()
			return least > 0
		},
	},
	{
		types: schema.Array, keywords: `"uniqueItems"`,
		phrase:   phrase(`\b(?:no duplicates|without duplicates|must be (?:unique|distinct))\b`),
		enforced: value.hasUniqueItems,
	},
}

// hedged matches a sentence that gives an example or a habit, and no rule.
var hedged = phrase(`\b(?:e\.g|for (?:example|instance)|such as|typically|usually|normally|recommended|etc)\b`)

var sentenceEnd = regexp.MustCompile(`[.!?]\s+[A-Z]|\n`)

func hasFormat(s *schema.Strings) bool { return s.Format != "" }

// hasString returns a test for a keyword. A pattern may do the work of any.
func hasString(has func(*schema.Strings) bool) func(value) bool {
	return func(v value) bool {
		for _, part := range v.parts {
			if s := part.Strings; s != nil && (s.Pattern != "" || has(s)) {
				return true
			}
		}
		return false
	}
}

// checkDescription reports the first rule that a description states and no keyword enforces.
func (w *walker) checkDescription(v value, types schema.Types) {
	for _, part := range v.parts {
		at := part.Source().Get("description")
		key := reportKey{at, ruleInDescription}
		if at == nil || w.judged[key] {
			continue
		}
		w.judged[key] = len(v.parts) == 1 || part != v.parts[0] // the first part's may also describe other branches
		for _, rule := range statedRules {
			if schemafile.Intersect(rule.types, types) == 0 || rule.enforced(v) {
				continue
			}
			if found := rule.phrase.FindStringIndex(at.Text); found != nil && !hedged.MatchString(sentenceAt(at.Text, found[0])) {
				w.report(at, ruleInDescription, "state it with "+rule.keywords+" too",
					"the description says %.60q, but nothing enforces that", strings.Trim(at.Text[found[0]:found[1]], "(,:"))
			}
		}
	}
}

func sentenceAt(text string, at int) string {
	start := 0
	for _, end := range sentenceEnd.FindAllStringIndex(text, -1) {
		if end[0] >= at {
			return text[start:end[0]]
		}
		start = end[0] + 1
	}
	return text[start:]
}
