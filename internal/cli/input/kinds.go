package input

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

const (
	isPython     = "this is Python, which is not run; write out its Pydantic models with: python -m logitgate.dump FILE --out DIR"
	isJavaScript = "this is JavaScript or TypeScript, which is not run; write its schemas as JSON, as Zod's z.toJSONSchema does"
	isSource     = "this is source code, which is not run; have your program write the JSON Schema that it sends"
	isOtherIDL   = "this schema language is not read; convert it to JSON Schema or OpenAPI"
	isGrammar    = "this is a grammar, and this command takes JSON or YAML; show, sample and warm take grammars"
)

// otherKinds says, by its extension, what a file is that people may take for a schema, and what to do about it.
var otherKinds = map[string]string{
	".py": isPython, ".pyi": isPython,
	".js": isJavaScript, ".mjs": isJavaScript, ".cjs": isJavaScript, ".ts": isJavaScript, ".tsx": isJavaScript,
	".go": isSource, ".rs": isSource, ".java": isSource, ".kt": isSource, ".cs": isSource, ".rb": isSource,
	".proto": isOtherIDL, ".graphql": isOtherIDL, ".xsd": isOtherIDL, ".xml": isOtherIDL, ".sql": isOtherIDL,
	".gbnf": isGrammar, ".lark": isGrammar,
	".toml": "TOML is not read; write it as JSON or YAML",
	".md":   "this is Markdown; put the schema in a file of its own, without the fence",
	".html": "this is a web page; download the raw file",
}

// parseDocument reads JSON or YAML. A file's name counts only against YAML, for which much other text would pass.
func parseDocument(path, text string) (*jsonvalue.Value, error) {
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("this is not text, or is UTF-16 without a byte-order mark; save it as JSON or YAML in UTF-8")
	}
	kind := otherKinds[extension(path)]
	if kind == "" {
		return jsonvalue.ParseJSONOrYAML(text)
	}
	if document, err := jsonvalue.Parse(text); err == nil {
		return document, nil
	}
	return nil, errors.New(kind)
}

// FolderHint returns what to add to the message that a folder holds no input, or nothing.
func FolderHint(folder string) string {
	names, _ := NamesUnder(folder, slices.Collect(maps.Keys(otherKinds))) // the folder has just been listed
	if len(names) == 0 {
		return ""
	}
	name := names[max(0, slices.IndexFunc(names, func(name string) bool { return otherKinds[extension(name)] == isPython }))]
	return "; as for " + name + ", " + otherKinds[extension(name)]
}
