package command

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/casefile"
	"logitgate/internal/jsonvalue"
	"logitgate/internal/schema"
)

// maxFileSize leaves room for the largest schema and its tests, and keeps a model's weights out of memory.
const maxFileSize = 64 << 20

var (
	documentExtensions = []string{".json", ".yaml", ".yml"}
	specExtensions     = append([]string{".gbnf", ".lark"}, documentExtensions...)
)

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// listFiles replaces each folder among paths with the files under it that have one of the extensions, in sorted order.
func listFiles(paths, extensions []string) ([]string, error) {
	var files []string
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUsage, err)
		}
		if !info.IsDir() {
			files = append(files, path)
			continue
		}
		before := len(files)
		err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || name == "." {
				return err
			}
			hidden := strings.HasPrefix(entry.Name(), ".")
			if hidden && entry.IsDir() {
				return fs.SkipDir
			}
			if !hidden && !entry.IsDir() && slices.Contains(extensions, extension(name)) {
				files = append(files, filepath.Join(path, name))
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if len(files) == before {
			return nil, fmt.Errorf("%w: %s holds no file that ends in %s", ErrUsage, path, strings.Join(extensions, " or "))
		}
	}
	return files, nil
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(text) > maxFileSize {
		return "", fmt.Errorf("the file is larger than %d bytes", maxFileSize)
	}
	return string(text), err
}

// readDocument reads a file of JSON or YAML. Its content decides which, so that a pipe can carry either.
func readDocument(path string) (*jsonvalue.Value, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return jsonvalue.ParseJSONOrYAML(text)
}

// readSpecs returns the cases of a case file, or one case for a file that holds a schema or a grammar.
func readSpecs(path string, options grammar.Options) []casefile.Case {
	if kind, ok := map[string]grammar.Kind{".gbnf": grammar.GBNF, ".lark": grammar.Lark}[extension(path)]; ok {
		text, err := readFile(path)
		return []casefile.Case{{Spec: grammar.Spec{Kind: kind, Text: text, Options: options}, Err: err}}
	}
	document, err := readDocument(path)
	switch {
	case err != nil:
		return []casefile.Case{{Err: err}}
	case casefile.Holds(document):
		return casefile.Read(document, options)
	case !schema.Resembles(document):
		// Prose with a colon is YAML, and unknown keywords would make it the schema that allows everything.
		return []casefile.Case{{Err: errors.New("the file holds neither a schema nor a case: it has no keyword that constrains an output")}}
	}
	text := string(jsonvalue.AppendCompact(nil, document))
	return []casefile.Case{{Spec: grammar.Spec{Kind: grammar.JSONSchema, Text: text, Options: options}}}
}
