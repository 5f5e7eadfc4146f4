// Package cli is the top layer: the commands of the logitgate program.
//
// Package command holds each command's flags and output. The work of the larger ones is beside it: casefile (check),
// randomwalk (sample), lint, translate, eval and explain. Only cmd/logitgate imports this layer.
package cli
