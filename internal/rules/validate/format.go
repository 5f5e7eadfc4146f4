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
	for name := range strings.FieldsSeq("date-time date time email hostname uri uri-reference iri iri-reference relative-json-pointer") {
		_ = compiler.AddResource("format:"+name, map[string]any{"format": name}) // constants
		formats[name] = compiler.MustCompile("format:" + name)
	}
	return formats
})

// hasFormat takes what a mask would, and the edges that masks leave out.
func (j *judge) hasFormat(v *jsonvalue.Value, format string) bool {
	return inWideFormat(v.Text, format) || j.masksAllow(`{"type":"string","format":"`+format+`"}`, v)
}

// inWideFormat knows only the formats of which masks produce a part.
func inWideFormat(text, format string) bool {
	switch format {
	case "uri", "uri-reference", "iri", "iri-reference":
		if notInAddress.MatchString(text) || format[0] == 'u' && utf8.RuneCountInString(text) != len(text) {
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
