package input

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAFolderThatLinksToItselfIsListedOnce(t *testing.T) {
	inFolder(t, map[string]string{"s/a.json": "{}", "s/.hidden.json": "{}", "s/notes.txt": "", "other/b.json": "{}"})
	if err := errors.Join(os.Symlink(".", "s/loop"), os.Symlink("../other", "s/linked")); err != nil {
		t.Fatal(err)
	}
	if names, err := NamesUnder("s", SpecExtensions); err != nil || !slices.Equal(names, []string{"a.json", "linked/b.json"}) {
		t.Errorf("got %v and %v", names, err)
	}
}

func TestAByteOrderMarkIsTakenOff(t *testing.T) {
	files := map[string]string{"plain": "{}", "utf8": "\ufeff{}", "utf16": "\xff\xfe{\x00}\x00"}
	inFolder(t, files)
	for name := range files {
		if text, err := ReadFile(name); err != nil || text != "{}" {
			t.Errorf("%s: got %q and %v", name, text, err)
		}
	}
}
