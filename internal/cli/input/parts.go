package input

import (
	"net/url"
	"path"
	"path/filepath"
	"slices"

	"logitgate/internal/cli/casefile"
	"logitgate/internal/spec/bundle"
	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

// WithoutParts leaves out each file that is no schema itself, and to which the others refer: one of definitions, or a
// piece of an OpenAPI document. A file that nothing refers to stays, to be reported.
func WithoutParts(files []string) []string { return disk.withoutParts(files) }

func (s source) withoutParts(files []string) []string {
	if len(files) < 2 {
		return files
	}
	var reached []string
	unreached := map[string]bool{} // the files that are parts if anything refers to them
	mentions := map[string][]string{}
	for _, given := range files {
		file, fragment := Split(given)
		document, err := s.readPart(file)
		if err != nil {
			continue
		}
		file = filepath.Clean(file)
		mentions[file] = mentionedFiles(file, document)
		if fragment != "" || standsAlone(document) {
			reached = append(reached, file)
		} else {
			unreached[file] = true
		}
	}
	parts := map[string]bool{}
	for i := 0; i < len(reached); i++ {
		for _, file := range mentions[reached[i]] {
			if unreached[file] && !parts[file] {
				parts[file] = true
				reached = append(reached, file)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return parts[filepath.Clean(file)] })
}

// mentionedFiles returns the files that a document's references seem to name. One with a host may name a file beside it.
func mentionedFiles(file string, document *jsonvalue.Value) (files []string) {
	for _, uri := range bundle.Mentions(document) {
		parsed, err := url.Parse(uri)
		if err != nil {
			parsed = &url.URL{Path: uri}
		}
		if path.IsAbs(parsed.Path) {
			parsed.Path = path.Base(parsed.Path)
		}
		name := filepath.Join(filepath.Dir(file), filepath.FromSlash(parsed.Path))
		files = append(files, name)
		for _, extension := range bundle.Extensions {
			files = append(files, name+extension)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// standsAlone reports whether a document is of use by itself.
func standsAlone(document *jsonvalue.Value) bool {
	if bundle.IsOpenAPI(document) || casefile.Holds(document) {
		return true
	}
	hasDefinitions := document.Get("$defs") != nil || document.Get("definitions") != nil
	if hasDefinitions && document.GetText("type") == "object" { // which generators write whatever a file holds
		return schema.Asserts(document.Without("type"))
	}
	file, err := schemafile.Read(document)
	return schema.Asserts(document) || err == nil && file.Shape != envelope.Bare
}
