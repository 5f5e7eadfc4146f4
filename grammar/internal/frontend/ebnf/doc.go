// Package ebnf holds what GBNF and Lark have in common: a syntax tree, a reader that builds it, its checks, and its
// lowering. Packages gbnf and lark are recursive-descent parsers on top of the Reader.
//
// A rule is context-free, and may be recursive. A terminal is regular: it becomes one expression, with the terminals
// that it names written out. Ignored text, which only Lark has, may stand between terminals and not inside one.
//
// Take the Lark grammar
//
//	start: NUMBER ("," start)?
//	NUMBER: /[0-9]+/
//	%ignore " "
//
// The parser calls Define twice, and then Finish (source.go). That checks that each name is defined and that NUMBER is
// regular and small enough (check.go), and takes a digest that does not depend on names. Lower (lower.go) puts the
// ignored text at the start and after each terminal, which cfg.Print shows as
//
//	start = rule1 rule2
//	rule1 = " "{0,128}
//	rule2 = [0-9]+ rule1 ("," rule1 rule2)?
//
// Lark's terminals take the longest match, so they are marked as lexemes (lexeme.go).
package ebnf
