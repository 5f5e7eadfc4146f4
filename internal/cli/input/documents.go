package input

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"

	"logitgate/internal/spec/bundle"
	"logitgate/internal/spec/jsonvalue"
)

// maxCopied bounds the values in all the bundles of one OpenAPI document, each of whose components may reach all others.
const maxCopied = 2 * jsonvalue.MaxValues

// Split takes a path such as api.yaml#Pet apart at the #, unless a file has that very name.
func Split(path string) (file, fragment string) {
	at := strings.LastIndexByte(path, '#')
	if _, err := os.Lstat(path); err == nil || at < 0 {
		return path, ""
	}
	return path[:at], path[at:]
}

// A source gives the texts of files.
type source struct {
	given    func(path string) (string, error) // of one that a command is given, which may be a pipe
	referred func(path string) (string, error) // of one that a reference names
}

var disk = source{given: ReadFile, referred: readRegular}

// readRegular refuses a pipe or a device, which might never end.
func readRegular(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	return ReadFile(path)
}

// An openFile is a document, with the files that it leads to.
type openFile struct {
	*bundle.Files
	path     string
	document *jsonvalue.Value
}

func (s source) open(path string) (*openFile, error) {
	text, err := s.given(path)
	if err != nil {
		return nil, err
	}
	document, err := parseDocument(path, text)
	if err != nil {
		return nil, err
	}
	return &openFile{bundle.NewFiles(path, document, s.readPart), path, document}, nil
}

func (s source) readPart(path string) (document *jsonvalue.Value, err error) {
	text, err := s.referred(path)
	if err == nil {
		document, err = parseDocument(path, text)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return document, nil
}

// A Document is what one file or component holds, with all that it refers to.
type Document struct {
	Name string // the path that was given, and #NAME after that of an OpenAPI document
	File string
	*bundle.Bundle
	Err error // why there is no Bundle
}

// Documents yields the document in a file, or each component of an OpenAPI document. A path that ends in #NAME or
// #POINTER gives that one schema.
func Documents(path string) iter.Seq[Document] {
	file, fragment := Split(path)
	f, err := disk.open(file)
	if err != nil {
		return slices.Values([]Document{{Name: path, File: file, Err: err}})
	}
	return f.documents(fragment)
}

func (f *openFile) documents(fragment string) iter.Seq[Document] {
	if fragment == "" && bundle.IsOpenAPI(f.document) {
		return f.eachComponent
	}
	d := Document{Name: f.path + fragment, File: f.path}
	if fragment == "" {
		d.Bundle, d.Err = f.Link(f.document)
	} else {
		d.Bundle, d.Err = f.extract(fragment[1:])
	}
	return slices.Values([]Document{d})
}

func (f *openFile) eachComponent(yield func(Document) bool) {
	components, err := f.Components(f.document)
	if err != nil {
		yield(Document{Name: f.path, File: f.path, Err: err})
		return
	}
	copied := 0
	for i, component := range components {
		if copied > maxCopied {
			const message = "with all that they refer to, the first %d of its %d components have more than %d values; " +
				"name those that you need, as in %s#%s"
			yield(Document{Name: f.path, File: f.path, Err: fmt.Errorf(message, i, len(components), maxCopied, f.path, component.Name)})
			return
		}
		d := Document{Name: f.path + "#" + component.Name, File: f.path}
		d.Bundle, d.Err = f.Extract(component.Value, bundle.MetaSchema(f.document))
		if d.Err == nil {
			copied += d.Copied
		}
		if !yield(d) {
			return
		}
	}
}

// extract bundles the schema at a pointer, or the component of a name.
func (f *openFile) extract(name string) (*bundle.Bundle, error) {
	if strings.HasPrefix(name, "/") {
		found := bundle.Find(f.document, name)
		if found == nil {
			return nil, fmt.Errorf("the file has nothing at %.200s", name)
		}
		return f.Extract(found, bundle.MetaSchema(f.document))
	}
	if !bundle.IsOpenAPI(f.document) {
		return nil, fmt.Errorf("only an OpenAPI document has components; name a part by its pointer, as in #/$defs/%.80s", name)
	}
	components, err := f.Components(f.document)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, component := range components {
		if component.Name == name {
			return f.Extract(component.Value, bundle.MetaSchema(f.document))
		}
		names = append(names, component.Name)
	}
	return nil, fmt.Errorf("no component is named %.80q; there are %.400s", name, strings.Join(names, ", "))
}
