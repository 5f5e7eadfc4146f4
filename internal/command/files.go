package command

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxFileSize leaves room for the largest schema and its tests, and keeps a model's weights out of memory.
const maxFileSize = 64 << 20

var documentExtensions = []string{".json", ".yaml", ".yml"}

// listFiles replaces each folder among paths with the JSON and YAML files under it, in sorted order.
func listFiles(paths []string) ([]string, error) {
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
			if !hidden && !entry.IsDir() && slices.Contains(documentExtensions, strings.ToLower(filepath.Ext(name))) {
				files = append(files, filepath.Join(path, name))
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if len(files) == before {
			return nil, fmt.Errorf("%w: %s holds no JSON or YAML file", ErrUsage, path)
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
