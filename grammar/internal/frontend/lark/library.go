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

	// These are parts of Python's numbers and strings.
	grouped         = `\d(_?\d)*`
	groupedExponent = `([eE][+-]?` + grouped + `)`
	groupedFloat    = `(` + grouped + groupedExponent + `|(\.` + grouped + `|` + grouped + `\.(` + grouped + `)?)` +
		groupedExponent + `?)`
	stringPrefix = `(?i:[ubf]?r?|r[ubf])`
)

// libraries gives the terminals that can be imported. Their classes are ASCII, but under the u flag.
var libraries = map[string]map[string]string{
	"common":  common,
	"unicode": {"WS_INLINE": `[ \t\xA0]+`, "WS": `[ \t\xA0\f\r\n]+`},
	"python": {
		"NAME":         `(?u)[^\W\d]\w*`,
		"COMMENT":      `#.*`,
		"STRING":       stringPrefix + `("([^"\\\n]|\\.)*"|'([^'\\\n]|\\.)*')`,
		"LONG_STRING":  `(?s)` + stringPrefix + `("""("{0,2}([^"\\]|\\.))*"""|'''('{0,2}([^'\\]|\\.))*''')`,
		"DEC_NUMBER":   `[1-9](_?\d)*|0(_?0)*`,
		"HEX_NUMBER":   `0[xX](_?[\da-fA-F])+`,
		"OCT_NUMBER":   `0[oO](_?[0-7])+`,
		"BIN_NUMBER":   `0[bB](_?[01])+`,
		"FLOAT_NUMBER": groupedFloat,
		"IMAG_NUMBER":  `(` + grouped + `|` + groupedFloat + `)[jJ]`,
	},
}

// common gives the terminals of Lark's library of that name. Strings and comments end at their first closing mark.
var common = map[string]string{
	"DIGIT":          `\d`,
	"HEXDIGIT":       `[\da-fA-F]`,
	"INT":            `\d+`,
	"SIGNED_INT":     `[+-]?\d+`,
	"DECIMAL":        decimal,
	"_EXP":           exponent,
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
	library := p.Name(joiners)
	if libraries[library] == nil {
		p.Refuse(at, "import: only the libraries common, unicode and python are built in")
	}
	if p.take("(") {
		p.brackets++
		p.skip()
		for more := true; more; more = p.take(",") {
			p.importOne(library)
		}
		p.brackets--
		p.Expect(")")
		return
	}
	p.Expect(".")
	p.importOne(library)
}

func (p *parser) importOne(library string) {
	at := p.At
	name := p.name()
	source, found := libraries[library][name]
	if !found {
		p.Fail(at, refusal.Malformed, "the library %s has no terminal %s", library, name)
	}
	imported := library + "." + name
	if p.take("->") {
		name = p.name()
	}
	rule := ebnf.Rule{Name: name, At: at, Body: p.Regex(at, source, ""), Terminal: true}
	p.define(&definition{Rule: rule, imported: imported})
}
