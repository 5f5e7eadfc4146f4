package command

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/textfile"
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
		names, err := namesUnder(path, extensions)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			files = append(files, filepath.Join(path, name))
		}
		if len(names) == 0 {
			return nil, fmt.Errorf("%w: %s holds no file that ends in %s", ErrUsage, path, strings.Join(extensions, " or "))
		}
	}
	return files, nil
}

// namesUnder returns the files under a folder that have one of the extensions and are not hidden, relative to it
// and in sorted order. It follows links, of which a mounted ConfigMap is made, and enters each folder once.
func namesUnder(root string, extensions []string) (names []string, err error) {
	entered := map[string]bool{}
	var walk func(folder string) error
	walk = func(folder string) error {
		path, err := filepath.EvalSymlinks(filepath.Join(root, folder))
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err != nil || entered[path] {
			return err
		}
		entered[path] = true
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if err != nil || strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			name := filepath.Join(folder, entry.Name())
			info, broken := os.Stat(filepath.Join(root, name)) // a broken link is listed, for its reader to report
			if broken == nil && info.IsDir() {
				err = walk(name)
			} else if (broken != nil || info.Mode().IsRegular()) && slices.Contains(extensions, extension(name)) {
				names = append(names, name)
			}
		}
		return err
	}
	err = walk(".")
	return names, err
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readAll(file)
}

func readAll(file io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(text) > maxFileSize {
		return "", fmt.Errorf("the file is larger than %d bytes", maxFileSize)
	}
	return string(textfile.Decode(text)), err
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
	text, err := readFile(path)
	if err != nil {
		return []casefile.Case{{Err: err}}
	}
	return parseSpecs(path, text, options)
}

func parseSpecs(path, text string, options grammar.Options) []casefile.Case {
	if kind, ok := map[string]grammar.Kind{".gbnf": grammar.GBNF, ".lark": grammar.Lark}[extension(path)]; ok {
		return []casefile.Case{{Spec: grammar.Spec{Kind: kind, Text: text, Options: options}}}
	}
	document, err := jsonvalue.ParseJSONOrYAML(text)
	switch {
	case err != nil:
		return []casefile.Case{{Err: err}}
	case casefile.Holds(document):
		return casefile.Read(document, options)
	}
	text = string(jsonvalue.AppendCompact(nil, document))
	return []casefile.Case{{Spec: grammar.Spec{Kind: grammar.JSONSchema, Text: text, Options: options}}}
}
