package policy

import (
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/textfile"
)

const (
	version = 1

	// maxFileBytes holds thousands of rules.
	maxFileBytes = 1 << 20
	// maxRetries bounds what one request can cost the backend.
	maxRetries = 10
	// maxThinkTokens is beyond any model's output.
	maxThinkTokens = 1 << 20
	// maxRules and maxAliases bound the work on one value.
	maxRules, maxAliases = 100, 256

	defaultReviewSeconds, maxReviewSeconds = 30, 600
)

var (
	ruleName     = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// celString is a literal of CEL, raw or not, in one or three quotes of either kind.
	celString = regexp.MustCompile(`(?s)[rR](?:""".*?"""|'''.*?'''|"[^"]*"|'[^']*')|` +
		`"""(?:\\.|.)*?"""|'''(?:\\.|.)*?'''|"(?:\\.|[^"])*"|'(?:\\.|[^'])*'`)
)

// Load reads a policy file, in YAML or JSON. Its error gives the file, the line and the cause.
func Load(path string) (*Policy, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) <= maxFileBytes { // decoding could bring a file that was cut off back within the limit
		text = textfile.Decode(text)
	}
	return Parse(path, string(text))
}

// Parse is Load for a text. The name stands for the file in errors.
func Parse(name, text string) (*Policy, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: a policy is limited to %d bytes", name, maxFileBytes)
	}
	r := reader{file: name, rules: map[*yaml.Node]*rule{}}
	p := r.policy(r.document(text))
	if r.err != nil {
		return nil, r.err
	}
	return p, nil
}

func (r *reader) policy(root *yaml.Node) *Policy {
	// The version comes first, since a later one may have keys that this one lacks.
	for key, value := range r.pairs(root) {
		if key.Value == "version" && r.integer(value, 0, math.MaxInt32, 0) != version {
			r.fail(value, "this release reads policies of version %d only", version)
		}
	}
	f := r.fields(root, "version", "unlisted_tools", "unlisted_schemas", "defaults", "tools", "schemas")
	r.require(root, f, "version")
	p := &Policy{defaults: r.entry(f["defaults"], builtIn)}
	p.tools = r.section(f["tools"], f["unlisted_tools"], p.defaults)
	p.schemas = r.section(f["schemas"], f["unlisted_schemas"], p.defaults)
	p.reportOnly = r.reportOnly
	p.governs = r.governs
	return p
}

// section reads tools or schemas, and the key that says what becomes of names that it does not list.
func (r *reader) section(entries, unlisted *yaml.Node, defaults *Entry) section {
	s := section{entries: map[string]*Entry{}}
	for name, node := range r.pairs(entries) {
		entry := r.entry(node, *defaults)
		s.entries[name.Value] = entry
		// A client could escape a rule for one name by choosing another. Those of defaults hold for any.
		if len(entry.rules) > len(defaults.rules) {
			s.refuseUnlisted = true
		}
	}
	if unlisted != nil {
		s.refuseUnlisted = r.word(unlisted, "allow", "refuse") == "refuse"
	}
	r.governs = r.governs || s.refuseUnlisted
	return s
}

// entry returns e with what the node changes and adds.
func (r *reader) entry(node *yaml.Node, e Entry) *Entry {
	f := r.fields(node, "mode", "allow_override", "retries", "think_tokens", "show_reasoning", "aliases", "rules",
		"on_overruled", "none_of_these")
	if f["mode"] != nil {
		var err error
		e.Mode, err = ParseMode(r.text(f["mode"]))
		if err != nil {
			r.fail(f["mode"], "%v", err)
		}
	}
	e.AllowOverride = r.boolean(f["allow_override"], e.AllowOverride)
	e.modeWritten = e.modeWritten || f["mode"] != nil
	e.overrideWritten = e.overrideWritten || f["allow_override"] != nil
	e.ShowReasoning = r.boolean(f["show_reasoning"], e.ShowReasoning)
	if f["on_overruled"] != nil {
		e.OnOverruled = OnOverruled(r.word(f["on_overruled"], "retry", "report", "ignore"))
	}
	e.Retries = r.integer(f["retries"], 0, maxRetries, e.Retries)
	e.ThinkTokens = r.integer(f["think_tokens"], 1, maxThinkTokens, e.ThinkTokens)

	// The lists are clipped, so that appending does not write into those of the defaults.
	e.Aliases = r.aliases(f["aliases"], slices.Clip(e.Aliases))
	e.NoneOfThese = r.pointers(f["none_of_these"], slices.Clip(e.NoneOfThese))
	e.rules = slices.Clip(e.rules)
	e.reported = slices.Clip(e.reported)
	for item := range r.items(f["rules"]) {
		r.addRule(&e, item)
	}
	for key := range f {
		r.governs = r.governs || key != "rules"
	}
	return &e
}

func (r *reader) addRule(e *Entry, node *yaml.Node) {
	next := r.rule(node)
	earlier := slices.Concat(e.rules, e.reported)
	if slices.ContainsFunc(earlier, func(other *rule) bool { return other.name == next.name }) {
		r.fail(node, "there is already a rule named %q, here or under defaults", next.name)
	}
	if len(earlier) == maxRules {
		r.fail(node, "an entry is limited to %d rules", maxRules)
	}
	if next.reportOnly {
		e.reported = append(e.reported, next)
		r.reportOnly = append(r.reportOnly, next.name)
	} else {
		e.rules = append(e.rules, next)
		r.governs = true
	}
}

// pointers appends those of a list such as [/category, /labels/*].
func (r *reader) pointers(node *yaml.Node, pointers []string) []string {
	for item := range r.items(node) {
		if !r.is(item, "!!str", "a JSON pointer") || !jsontext.Pointer(item.Value).IsValid() {
			r.fail(item, "expected the place of a value, such as /category or /labels/*, found %s", describe(item))
		}
		pointers = append(pointers, item.Value)
		if len(pointers) > MaxWaysOut {
			r.fail(item, "none_of_these is limited to %d places", MaxWaysOut)
		}
	}
	return pointers
}

// aliases appends those of a mapping such as {/edits/*/old_text: [oldText, before]}.
func (r *reader) aliases(node *yaml.Node, aliases []validate.Alias) []validate.Alias {
	for pointer, names := range r.pairs(node) {
		keys := slices.Collect(jsontext.Pointer(pointer.Value).Tokens())
		last := len(keys) - 1
		if !strings.HasPrefix(pointer.Value, "/") || keys[last] == "*" || keys[last] == "" {
			r.fail(pointer, "expected the place of a key, such as /path or /edits/*/old_text, found %q", pointer.Value)
			break
		}
		for name := range r.items(names) {
			alias := validate.Alias{Path: keys[:last], Name: r.text(name), Key: keys[last]}
			clashes := func(other validate.Alias) bool {
				sharesName := other.Name == alias.Name || other.Name == alias.Key || other.Key == alias.Name
				return sharesName && slices.Equal(other.Path, alias.Path)
			}
			if alias.Name == alias.Key || slices.ContainsFunc(aliases, clashes) {
				r.fail(name, "the alias %q of %q clashes with another name in the same place", alias.Name, alias.Key)
			}
			aliases = append(aliases, alias)
			if len(aliases) > maxAliases {
				r.fail(name, "an entry is limited to %d aliases", maxAliases)
			}
		}
	}
	return aliases
}

func (r *reader) rule(node *yaml.Node) *rule {
	if known := r.rules[node]; known != nil {
		return known
	}
	f := r.fields(node, "name", "expression", "review", "message", "on_failure")
	r.require(node, f, "name", "message")
	onFailure := r.word(f["on_failure"], "retry", "error", "report")
	read := &rule{
		name:       r.text(f["name"]),
		message:    r.text(f["message"]),
		retry:      onFailure == "retry",
		reportOnly: onFailure == "report",
	}
	r.rules[node] = read
	switch {
	case r.err != nil:
	case !ruleName.MatchString(read.name):
		r.fail(f["name"], "a rule's name has up to 64 letters, digits and _.-")
	case (f["expression"] == nil) == (f["review"] == nil):
		r.fail(node, "a rule has either an expression or a review")
	case f["review"] != nil:
		read.review = r.review(f["review"])
	default:
		read.program = r.expression(f["expression"], read.name)
	}
	return read
}

func (r *reader) expression(node *yaml.Node, ruleName string) cel.Program {
	// YAML takes the ! for a tag, and would hand over what follows it as the expression.
	if node.Style&yaml.TaggedStyle != 0 || r.startsWithBang(node) {
		r.fail(node, quoteTheBang)
	}
	source := r.text(node)
	// Other styles join lines, so the comment would swallow the conditions below it.
	if node.Style&yaml.LiteralStyle == 0 && strings.Contains(celString.ReplaceAllString(source, `""`), "//") {
		r.fail(node, "write an expression that has a // comment as a block, after |")
	}
	program, err := compileExpression(source)
	if err != nil {
		r.failAt(lineIn(node, err.line), "the rule %q: %s", ruleName, err.message)
	}
	return program
}

func (r *reader) review(node *yaml.Node) *Review {
	f := r.fields(node, "instructions", "model", "url", "key_variable", "timeout_seconds")
	r.require(node, f, "instructions", "model")
	review := &Review{
		Instructions: r.text(f["instructions"]),
		Model:        r.text(f["model"]),
		URL:          r.text(f["url"]),
		KeyVariable:  r.text(f["key_variable"]),
		Timeout:      time.Duration(r.integer(f["timeout_seconds"], 1, maxReviewSeconds, defaultReviewSeconds)) * time.Second,
	}
	if review.URL != "" && !isBaseURL(review.URL) {
		r.fail(f["url"], "expected the base of an API, such as http://reviewer:8000/v1, with no password or query")
	}
	if review.KeyVariable != "" && !variableName.MatchString(review.KeyVariable) {
		r.fail(f["key_variable"], "expected the name of an environment variable, not the key itself")
	}
	return review
}

func isBaseURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return false
	}
	return u.Host != "" && u.User == nil && !strings.ContainsAny(text, "?#")
}
