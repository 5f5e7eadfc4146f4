package gateway

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

var (
	// countingPaths take tools, and generate nothing.
	countingPaths = []string{"/tokenize", "/v1/messages/count_tokens", "/v1/responses/input_tokens"}
	// constraintKeys declare tools or a schema in the API of some engine. They are spelled as fold leaves them.
	constraintKeys = []string{
		"tools", "functions", "mcpservers", "responseformat", "outputformat", "format", "structuredoutputs", "structuraltag",
		"jsonschema", "responseschema", "responsejsonschema", "grammar", "regex", "ebnf",
		"guidedjson", "guidedregex", "guidedchoice", "guidedgrammar", "guideddecoding",
	}
)

// guard refuses what would get round the policy on a route other than chat completions. It judges the body, and
// not the path, since each engine has its own routes and its own ways to spell them.
func (x *exchange) guard() error {
	if upgrade := x.r.Header.Get("Upgrade"); upgrade != "" && upgrade != "h2c" {
		return forbid("", "a policy is loaded, and its rules cannot be checked over an upgraded connection")
	}
	x.r.Header.Del("Upgrade") // h2c is only an offer
	if x.r.Method == http.MethodPost && fold(path.Base(path.Clean(x.r.URL.Path))) == "batches" {
		return forbid("", "a policy is loaded, and its rules cannot be checked in a batch")
	}
	text, err := x.readBody()
	if err != nil {
		return err
	}
	x.replaceBody(text)
	// An engine may read JSON whatever the content type says, but no JSON starts as a form does.
	isForm := x.isMultipart() && strings.HasPrefix(strings.TrimLeft(text, "\r\n"), "--")
	if blank(text) || isForm || slices.Contains(countingPaths, x.r.URL.EscapedPath()) {
		return nil
	}
	body, err := jsonvalue.Parse(text)
	if err != nil {
		return forbid("", "a policy is loaded, so a body must be JSON or a multipart form: %v", err)
	}
	return findConstraint(body)
}

// findConstraint searches every depth, since batches and sampling parameters nest whole requests.
func findConstraint(v *value) error {
	if v.Repeats {
		return repeated(v)
	}
	for _, m := range v.Members {
		if key := fold(m.Name); slices.Contains(constraintKeys, key) && constrains(key, m.Value) {
			return forbid(pointer(m.Value), "a policy is loaded, so tools and schemas are taken only by POST %s; this request has %s", chatPath, pointer(m.Value))
		}
		if err := findConstraint(m.Value); err != nil {
			return err
		}
	}
	for _, item := range v.Items {
		if err := findConstraint(item); err != nil {
			return err
		}
	}
	return nil
}

// constrains tells a declaration from an empty member, and a format of answers from that of a sound or a picture.
func constrains(key string, v *value) bool {
	switch isFormat := strings.HasSuffix(key, "format"); v.Kind {
	case jsonvalue.Object:
		return !isFormat || len(v.Members) != 1 || textOf(v.Get("type")) != "text" || v.Repeats
	case jsonvalue.Array:
		return len(v.Items) > 0
	case jsonvalue.String:
		return v.Text != "" && (!isFormat || key == "format" && v.Text == "json")
	}
	return false
}

// fold spells a key so that it equals any other that a lenient decoder would take for it.
func fold(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.ToUpper(key)), "_", "")
}

// unambiguous refuses an object that a backend could read otherwise than the gateway does: one that repeats a
// key, or has another spelling of a key that the gateway reads.
func unambiguous(v *value, keys ...string) error {
	if v != nil && v.Repeats {
		return repeated(v)
	}
	for _, m := range membersOf(v) {
		for _, key := range keys {
			if m.Name != key && strings.EqualFold(m.Name, key) {
				return refuse(pointer(m.Value), "%s must be spelled %q", pointer(m.Value), key)
			}
		}
	}
	return nil
}

func repeated(v *value) error {
	if v.Parent == nil {
		return refuse("", "the request has a key twice")
	}
	return refuse(pointer(v), "%s has a key twice", pointer(v))
}

// maxPointer keeps a client's long keys out of an error.
const maxPointer = 200

func pointer(v *value) string {
	p := v.Pointer()
	return strings.ToValidUTF8(p[:min(len(p), maxPointer)], "")
}
