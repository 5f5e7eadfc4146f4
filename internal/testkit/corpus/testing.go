package corpus

import (
	"iter"
	"os"
	"testing"
)

// shortStride is the share of the files that Sample takes under -short: one in so many.
const shortStride = 20

// Root returns the folder of the corpora, or skips the test if there is none.
func Root(t testing.TB) string {
	t.Helper()
	root := os.Getenv(Variable)
	if root == "" {
		t.Skip(Variable + " is not set")
	}
	return root
}

// Files is List for a test.
func Files(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := List(Root(t), pattern)
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// First returns the first case of a file, which in MaskBench is the only one.
func First(t testing.TB, path string) Case {
	t.Helper()
	return mustRead(t, path)[0]
}

// All yields the cases of the files that List gives for a pattern.
func All(t testing.TB, pattern string) iter.Seq[Case] {
	t.Helper()
	return OneIn(t, 1, pattern)
}

// Sample is All, but takes only some of the files under -short.
func Sample(t testing.TB, pattern string) iter.Seq[Case] {
	t.Helper()
	if testing.Short() {
		return OneIn(t, shortStride, pattern)
	}
	return All(t, pattern)
}

// OneIn is All for one file in so many, from the first on.
func OneIn(t testing.TB, stride int, pattern string) iter.Seq[Case] {
	t.Helper()
	paths := Files(t, pattern)
	return func(yield func(Case) bool) {
		for i := 0; i < len(paths); i += stride {
			for _, c := range mustRead(t, paths[i]) {
				if !yield(c) {
					return
				}
			}
		}
	}
}

func mustRead(t testing.TB, path string) []Case {
	t.Helper()
	cases, err := Read(Root(t), path)
	if err != nil {
		t.Fatal(err)
	}
	return cases
}
