package lark

import (
	"logitgate/grammar/internal/frontend/ebnf"
	"logitgate/internal/spec/refusal"
)

const (
	decimal  = `(\d+\.\d*|\.\d+)`
	exponent = `([eE][+-]?\d+)`
	float    = `(\d+` + exponent + `|` + decimal + exponent + `?)`
	number   = `(\d+(\.\d*)?|\.\d+)` + exponent + `?`
)

// common gives the terminals of Lark's library of that name. Strings and comments end at their first closing mark.
var common = map[string]string{
	"DIGIT":          `\d`,
	"HEXDIGIT":       `[\da-fA-F]`,
	"INT":            `\d+`,
	"SIGNED_INT":     `[+-]?\d+`,
	"DECIMAL":        decimal,
	"FLOAT":          float,
	"SIGNED_FLOAT":   `[+-]?` + float,
	"NUMBER":         number,
	"SIGNED_NUMBER":  `[+-]?` + number,
	"ESCAPED_STRING": `"([^"\\\n]|\\.)*"`,
	"LCASE_LETTER":   `[a-z]`,
	"UCASE_LETTER":   `[A-Z]`,
	"LETTER":         `[a-zA-Z]`,
	"WORD":           `[a-zA-Z]+`,
	"CNAME":          `[a-zA-Z_]\w*`,
	"WS_INLINE":      `[ \t]+`,
	"WS":             `[ \t\f\r\n]+`,
	"CR":             `\r`,
	"LF":             `\n`,
	"NEWLINE":        `(\r?\n)+`,
	"SH_COMMENT":     `#.*`,
	"CPP_COMMENT":    `//.*`,
	"SQL_COMMENT":    `--.*`,
	"C_COMMENT":      `/\*([^*]|\*+[^*/])*\*+/`,
}

// imports reads common.NAME, common.NAME -> OTHER or common (NAME, NAME).
func (p *parser) imports() {
	at := p.At
	if p.Name(joiners) != "common" {
		p.Refuse(at, "import: only the library common is built in")
	}
	if p.take("(") {
		for more := true; more; more = p.take(",") {
			p.importOne()
		}
		p.Expect(")")
		return
	}
	p.Expect(".")
	p.importOne()
}

func (p *parser) importOne() {
	at := p.At
	name := p.name()
	source, found := common[name]
	if !found {
		p.Fail(at, refusal.Malformed, "the library common has no terminal %s", name)
	}
	if p.take("->") {
		name = p.name()
	}
	p.Define(ebnf.Rule{Name: name, At: at, Body: p.Regex(at, source, ""), Terminal: true})
}
