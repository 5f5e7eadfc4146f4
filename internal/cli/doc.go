// Package cli is the top layer: the commands of the logitgate program.
//
// Package command holds each command's flags and output, one file to a command. The work is beside it:
//
//   - casefile (check), randomwalk (sample), fleet (warm and pins), doctor, lint, translate, eval and explain
//   - input reads the files that commands are given, and display makes text safe to print
//
// A new command is a struct with a Run method in package command, and one line in cmd/logitgate, which alone
// imports this layer.
package cli
