package command

import (
	"io"
	"os"
)

// A colour is a terminal's number for it.
type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

func takesColour(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// paint returns one of our own words in a colour, if the printer's output shows that.
func (p *printer) paint(c colour, word string) string {
	if !takesColour(p.out) {
		return word
	}
	return "\x1b[" + string(c) + "m" + word + "\x1b[0m"
}
