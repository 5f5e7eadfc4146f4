// Package manual holds the tests of the Markdown pages: that their links resolve, and that the tutorial's commands
// print what it shows.
package manual
