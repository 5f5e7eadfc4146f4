package input

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"logitgate/internal/spec/bundle"
)

// The extensions of the files that Documents and Specs are meant for.
var (
	DocumentExtensions = bundle.Extensions
	SpecExtensions     = append([]string{".gbnf", ".lark"}, DocumentExtensions...)
)

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// NamesUnder returns the files under a folder that have one of the extensions and are not hidden, relative to it
// and in sorted order. It follows links, of which a mounted ConfigMap is made, and enters each folder once.
func NamesUnder(root string, extensions []string) ([]string, error) {
	l := lister{root: root, extensions: extensions, entered: map[string]bool{}}
	err := l.enter(".")
	return l.names, err
}

type lister struct {
	root       string
	extensions []string
	entered    map[string]bool // by absolute path, without links
	names      []string
}

func (l *lister) enter(folder string) error {
	path, err := filepath.EvalSymlinks(filepath.Join(l.root, folder))
	if err != nil {
		return err
	}
	path, err = filepath.Abs(path)
	if err != nil || l.entered[path] {
		return err
	}
	l.entered[path] = true
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := l.visit(filepath.Join(folder, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) visit(name string) error {
	info, err := os.Stat(filepath.Join(l.root, name))
	broken := err != nil // such a link is listed, for its reader to report
	if !broken && info.IsDir() {
		return l.enter(name)
	}
	if (broken || info.Mode().IsRegular()) && slices.Contains(l.extensions, extension(name)) {
		l.names = append(l.names, name)
	}
	return nil
}
