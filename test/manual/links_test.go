package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const root = "../.."

var (
	fencedCode  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode  = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksResolve(t *testing.T) {
	repository := os.DirFS(root)
	pages := markdownFiles(t, repository)
	if !slices.Contains(pages, "README.md") {
		t.Fatalf("the README is not among %q", pages)
	}
	for _, page := range pages {
		for _, target := range brokenLinks(t, repository, page) {
			t.Errorf("%s: nothing is at %s", page, target)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"a/one.md": {Data: []byte("# One\n[a](#one) [b](../two.md#its-top_p-1) [c](../a) [d](https://example.com/x)\n" +
			"`[e](code)` [f](two.md) [g](../two.md#comment) [h](#two)\n")},
		"two.md": {Data: []byte("# It's `top_p`\r\n## It's `top_p`\r\n```sh\r\n# comment\r\n```\r\n")},
	}
	want := []string{"two.md", "../two.md#comment", "#two"}
	if got := brokenLinks(t, files, "a/one.md"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// markdownFiles lists the pages outside hidden folders and build outputs.
func markdownFiles(t *testing.T, files fs.FS) (pages []string) {
	t.Helper()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || slices.Contains([]string{"bin", "build", "dist"}, name)) {
			return fs.SkipDir
		}
		if path.Ext(name) == ".md" {
			pages = append(pages, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// brokenLinks returns the relative links of a page that name no file, or no heading in it.
func brokenLinks(t *testing.T, files fs.FS, page string) (broken []string) {
	t.Helper()
	prose := fencedCode.ReplaceAllString(read(t, files, page), "")
	prose = inlineCode.ReplaceAllString(prose, "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		target := match[1]
		if strings.Contains(target, "://") {
			continue
		}
		relative, anchor, _ := strings.Cut(target, "#")
		file := page
		if relative != "" {
			file = path.Join(path.Dir(page), relative)
		}
		_, err := fs.Stat(files, file)
		if err != nil || anchor != "" && !anchors(read(t, files, file))[anchor] {
			broken = append(broken, target)
		}
	}
	return broken
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) map[string]bool {
	names := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		base := strings.ReplaceAll(words, " ", "-")
		name := base
		for repeat := 1; names[name]; repeat++ {
			name = fmt.Sprintf("%s-%d", base, repeat)
		}
		names[name] = true
	}
	return names
}

func read(t *testing.T, files fs.FS, name string) string {
	t.Helper()
	text, err := fs.ReadFile(files, name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}
