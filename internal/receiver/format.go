package receiver

import (
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/net/idna"
)

// maxIDNBytes is more than any address can have, and spares Punycode's quadratic time.
const maxIDNBytes = 2048

// libraryFormats holds a schema for each format that the library checks.
var libraryFormats = sync.OnceValue(func() map[string]*jsonschema.Schema {
	formats := map[string]*jsonschema.Schema{}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for name := range strings.FieldsSeq(`date-time date time duration email hostname ipv4 ipv6 uri uri-reference iri
		iri-reference uuid uri-template json-pointer relative-json-pointer`) {
		_ = compiler.AddResource("format:"+name, map[string]any{"format": name}) // constants
		formats[name] = compiler.MustCompile("format:" + name)
	}
	return formats
})

// hasFormat takes every standard format in full, where a mask leaves out the edges.
func hasFormat(text, format string) bool {
	switch format {
	case "regex":
		if len(text) > maxBacktrackingSource {
			return false
		}
		_, err := regexp2.Compile(text, regexp2.ECMAScript|regexp2.Unicode)
		return err == nil
	case "idn-hostname":
		return hasFormat(asciiHost(text), "hostname")
	case "idn-email":
		at := strings.LastIndexByte(text, '@') + 1
		local := strings.Map(func(r rune) rune {
			if r >= utf8.RuneSelf {
				return 'a' // any such character may stand where a letter may
			}
			return r
		}, text[:at])
		return hasFormat(local+text[at:], "email") || hasFormat(local+asciiHost(text[at:]), "email")
	}
	return libraryFormats()[format].Validate(text) == nil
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
