// Package command holds the flags and the output of logitgate's commands, as structs that kong fills and runs.
// Each Run calls a run that takes its streams, which tests call too.
package command

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/cli/input"
	"logitgate/vocab"
)

var (
	// ErrFindings means exit status 1. The findings have been printed.
	ErrFindings = errors.New("there are findings")
	// ErrUsage means exit status 2. The error that wraps it says what is wrong with the call.
	ErrUsage = errors.New("wrong call")
)

// loadVocabulary also catches an empty variable, which satisfies a required flag.
func loadVocabulary(tokenizer string) (*vocab.Vocabulary, error) {
	if tokenizer == "" {
		return nil, fmt.Errorf("%w: --tokenizer is empty", ErrUsage)
	}
	return vocab.Load(tokenizer)
}

// OptionFlags are the flags that set a grammar's options.
type OptionFlags struct {
	Order      string `enum:"declared,loose,any" default:"loose" help:"Order of an object's keys: declared, loose (optional keys come anywhere) or any."`
	Objects    string `enum:"open,closed" default:"closed" help:"With closed, an object that declares a property takes no others unless its schema allows them. With open, it takes any."`
	Whitespace string `enum:"flexible,compact,spaced" default:"flexible" help:"Blanks outside strings: flexible, compact or spaced."`
}

func (f OptionFlags) options() (grammar.Options, error) {
	var options grammar.Options
	err := errors.Join(
		casefile.SetOption(&options, "order", f.Order),
		casefile.SetOption(&options, "objects", f.Objects),
		casefile.SetOption(&options, "whitespace", f.Whitespace))
	return options, err
}

// listFiles replaces each folder among paths with the files under it that have one of the extensions, in sorted order.
func listFiles(paths, extensions []string) ([]string, error) {
	var files []string
	for _, path := range paths {
		file, fragment := input.Split(path)
		info, err := input.Stat(file)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUsage, err)
		}
		if !info.IsDir() || fragment != "" {
			files = append(files, path)
			continue
		}
		names, err := input.NamesUnder(path, extensions)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			files = append(files, filepath.Join(path, name))
		}
		if len(names) == 0 {
			const empty = "%w: %s holds no file that ends in %s%s"
			return nil, fmt.Errorf(empty, ErrUsage, path, strings.Join(extensions, " or "), input.FolderHint(path))
		}
	}
	return files, nil
}

// listRoots is listFiles without the files that only hold parts of the others.
func listRoots(paths, extensions []string) ([]string, error) {
	files, err := listFiles(paths, extensions)
	return input.WithoutParts(files), err
}
