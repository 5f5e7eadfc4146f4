package layout

import (
	"go/ast"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
)

// layers lists the product's folders from the lowest up. A package may import its own folder and those of earlier
// rows. Folders in one row do not import each other.
var layers = [][]string{
	{"internal/invariants", "internal/observe", "proto", "python/release"},
	{"internal/spec", "mask"},
	{"vocab"},
	{"grammar/internal/regex"},
	{"grammar/internal/store"},
	{"grammar/internal/lowered"},
	{"grammar/internal/frontend", "grammar/internal/machine"},
	{"grammar"},
	{"grammarcache", "sampler", "internal/transport"},
	{"cuda", "client", "internal/rules"},
	{"internal/sidecar", "internal/gateway"},
	{"internal/cli"},
	{"cmd"},
}

// forbidden lists what a folder must not depend on, even through other packages.
var forbidden = map[string][]string{
	"grammar":          {"github.com/prometheus", "google.golang.org"},
	"sampler":          {"github.com/prometheus"},
	"internal/gateway": {"logitgate/sampler"},
}

func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

// isScaffolding reports whether a package serves tests, benchmarks or examples. It may import any layer.
func isScaffolding(name string) bool {
	folders := []string{"bench", "cuda/bundle", "examples", "internal/testkit", "test"}
	return strings.HasSuffix(name, "test") || slices.ContainsFunc(folders, func(f string) bool { return within(name, f) })
}

// layerOf returns the innermost listed folder that holds a package, and its row.
func layerOf(name string) (folder string, row int) {
	for i, folders := range layers {
		for _, candidate := range folders {
			if within(name, candidate) && len(candidate) > len(folder) {
				folder, row = candidate, i
			}
		}
	}
	return folder, row
}

func importsOf(files []*ast.File) (paths []string) {
	for _, file := range files {
		for _, spec := range file.Imports {
			paths = append(paths, strings.Trim(spec.Path.Value, `"`))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func TestImportsPointDownward(t *testing.T) {
	for name, files := range sources(t) {
		if isScaffolding(name) {
			continue
		}
		folder, row := layerOf(name)
		if folder == "" {
			t.Errorf("%s is in no layer", name)
		}
		for _, imported := range importsOf(files) {
			target, ours := strings.CutPrefix(imported, "logitgate/")
			if !ours {
				continue
			}
			targetFolder, targetRow := layerOf(target)
			if isScaffolding(target) || targetFolder != folder && targetRow >= row {
				t.Errorf("%s imports %s, which is not below it", name, target)
			}
		}
	}
}

func TestForbiddenDependencies(t *testing.T) {
	all := sources(t)
	var follow func(chain []string, banned []string, seen map[string]bool)
	follow = func(chain []string, banned []string, seen map[string]bool) {
		for _, imported := range importsOf(all[chain[len(chain)-1]]) {
			if slices.ContainsFunc(banned, func(b string) bool { return within(imported, b) }) {
				t.Errorf("%s imports %s", strings.Join(chain, ", which imports "), imported)
				continue
			}
			if target, ours := strings.CutPrefix(imported, "logitgate/"); ours && !seen[target] {
				seen[target] = true
				follow(append(slices.Clip(chain), target), banned, seen)
			}
		}
	}
	for name := range all {
		for folder, banned := range forbidden {
			if within(name, folder) && !isScaffolding(name) {
				follow([]string{name}, banned, map[string]bool{})
			}
		}
	}
}

func TestInternalFoldersAreFewAndNameTheirLayer(t *testing.T) {
	all := sources(t)
	namesLayer := func(file *ast.File) bool { return strings.Contains(file.Doc.Text(), "layer") }
	for parent, most := range map[string]int{"internal": 10, "grammar/internal": 8} {
		entries, err := fs.ReadDir(repository, parent)
		if err != nil {
			t.Fatal(err)
		}
		if len(entries) > most {
			t.Errorf("%s has %d folders; put a new package inside one of the %d layers", parent, len(entries), most)
		}
		for _, entry := range entries {
			if folder := path.Join(parent, entry.Name()); !slices.ContainsFunc(all[folder], namesLayer) {
				t.Errorf("%s has no package comment that says which layer it is", folder)
			}
		}
	}
}
