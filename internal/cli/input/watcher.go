package input

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"logitgate/grammar"
)

// A Watcher reads a folder again and again for a sidecar, as a warm.Folder. A reference cannot lead out of the folder.
// It is for one goroutine.
type Watcher struct {
	folder     string
	options    grammar.Options
	viaGateway bool
	digest     [sha256.Size]byte  // of all files, as last read
	pins       map[string]watched // by name
}

// watched is what one pin should hold.
type watched struct {
	specs   []grammar.Spec
	version string
	err     error
}

// NewWatcher does not read the folder yet. See SpecsOf for viaGateway.
func NewWatcher(folder string, options grammar.Options, viaGateway bool) *Watcher {
	return &Watcher{folder: folder, options: options, viaGateway: viaGateway}
}

// List reads the folder, and returns the names of its pins. Any file may be a part of any other, so a change to one
// has them all parsed again.
func (w *Watcher) List() ([]string, error) {
	names, err := NamesUnder(w.folder, SpecExtensions)
	if err != nil {
		return nil, err
	}
	files := snapshot{}
	hash := sha256.New()
	for _, name := range names {
		text, err := ReadFile(filepath.Join(w.folder, name))
		files[name] = fileText{text, err}
		fmt.Fprintf(hash, "%q %x %v\n", name, sha256.Sum256([]byte(text)), err)
	}
	if digest := [sha256.Size]byte(hash.Sum(nil)); digest != w.digest {
		w.digest = digest
		w.parse(names, source{given: files.read, referred: files.read})
	}
	return slices.Collect(maps.Keys(w.pins)), nil
}

func (w *Watcher) parse(names []string, files source) {
	pins := map[string]watched{}
	for _, file := range files.withoutParts(names) {
		for name, cases := range files.specs(file, "", w.options) {
			specs, err := SpecsOf(cases, w.viaGateway)
			pins[name] = watched{specs, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, specs))), err}
		}
	}
	// The components of a document that can no longer be read fail with it, and so keep their pins.
	for name := range w.pins {
		file, _, isComponent := strings.Cut(name, "#")
		if _, listed := pins[name]; isComponent && !listed && pins[file].err != nil {
			pins[name] = pins[file]
		}
	}
	w.pins = pins
}

// Version returns a text that changes whenever the specs of a pin do, or why it has none.
func (w *Watcher) Version(name string) (string, error) { return w.pins[name].version, w.pins[name].err }

// Specs returns the specs of a pin.
func (w *Watcher) Specs(name, _ string) ([]grammar.Spec, error) { return w.pins[name].specs, nil }

// A snapshot is a folder's files at one time, by their names within it.
type snapshot map[string]fileText

type fileText struct {
	text string
	err  error
}

func (s snapshot) read(name string) (string, error) {
	file, ok := s[name]
	if !ok {
		return "", fmt.Errorf("%w in the warm-up folder", fs.ErrNotExist)
	}
	return file.text, file.err
}
