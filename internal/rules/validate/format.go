package validate

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/net/idna"

	"logitgate/internal/spec/jsonvalue"
)

// maxIDNBytes is more than any address can have, and spares Punycode's quadratic time.
const maxIDNBytes = 2048

// notInAddress is what RFC 3986 forbids and the library lets pass.
var notInAddress = regexp.MustCompile("[\\x00-\\x20\\x7f\"<>\\\\^`{|}]|#.*#")

// libraryFormats holds a schema for each format that the library checks.
var libraryFormats = sync.OnceValue(func() map[string]*jsonschema.Schema {
	formats := map[string]*jsonschema.Schema{}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	const names = "date-time date time email hostname uri uri-reference iri iri-reference relative-json-pointer"
	for name := range strings.FieldsSeq(names) {
		_ = compiler.AddResource("format:"+name, map[string]any{"format": name}) // constants
		formats[name] = compiler.MustCompile("format:" + name)
	}
	return formats
})

// hasFormat accepts a string that a mask for the format would allow, and the rarer forms that masks leave out.
func (j *judge) hasFormat(v *jsonvalue.Value, format string) bool {
	return inWideFormat(v.Text, format) || j.masksAllow(`{"type":"string","format":"`+format+`"}`, v)
}

// inWideFormat checks a format by its full definition. It knows only those whose masks are narrower than that.
func inWideFormat(text, format string) bool {
	switch format {
	case "uri", "uri-reference", "iri", "iri-reference":
		isASCII := utf8.RuneCountInString(text) == len(text)
		if notInAddress.MatchString(text) || strings.HasPrefix(format, "uri") && !isASCII {
			return false
		}
	case "email":
		if strings.HasPrefix(text, "@") {
			return false
		}
	case "regex":
		if len(text) > maxBacktrackingSource {
			return false
		}
		_, err := regexp2.Compile(text, regexp2.ECMAScript|regexp2.Unicode)
		return err == nil
	case "idn-hostname":
		return inWideFormat(asciiHost(text), "hostname")
	case "idn-email":
		at := strings.LastIndexByte(text, '@') + 1
		local := strings.Map(func(r rune) rune {
			if r >= utf8.RuneSelf {
				return 'a' // any such character may stand where a letter may
			}
			return r
		}, text[:at])
		return inWideFormat(local+text[at:], "email") || inWideFormat(local+asciiHost(text[at:]), "email")
	}
	library := libraryFormats()[format]
	return library != nil && library.Validate(text) == nil
}

// asciiHost returns the Punycode of a host name, or nothing if it has none.
func asciiHost(host string) string {
	if len(host) > maxIDNBytes {
		return ""
	}
	ascii, err := idna.Lookup.ToASCII(host)
	if err != nil {
		return ""
	}
	return ascii
}
