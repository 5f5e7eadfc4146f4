package display_test

import (
	"fmt"

	"logitgate/internal/cli/display"
)

func Example() {
	const name = "a\x1b[2J\nb\u202e.json"
	fmt.Println(display.Escape(name))
	fmt.Println(display.Printable(name))
	fmt.Println(display.Count(1, "file"), "of", display.Count(2, "file"))
	// Output:
	// a\u001b[2J\u000ab\u202e.json
	// a�[2J�b�.json
	// 1 file of 2 files
}
