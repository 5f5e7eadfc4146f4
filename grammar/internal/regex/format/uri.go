package format

const (
	uriChars = `A-Za-z0-9\-._~!$&'()*+,;=` // unreserved and sub-delims
	percent  = `%` + hex + hex

	// ucschar and iprivate of RFC 3987.
	iriChars = `\u00A0-\uD7FF\uF900-\uFDCF\uFDF0-\uFFEF\u{10000}-\u{1FFFD}\u{20000}-\u{2FFFD}\u{30000}-\u{3FFFD}` +
		`\u{40000}-\u{4FFFD}\u{50000}-\u{5FFFD}\u{60000}-\u{6FFFD}\u{70000}-\u{7FFFD}\u{80000}-\u{8FFFD}` +
		`\u{90000}-\u{9FFFD}\u{A0000}-\u{AFFFD}\u{B0000}-\u{BFFFD}\u{C0000}-\u{CFFFD}\u{D0000}-\u{DFFFD}\u{E1000}-\u{EFFFD}`
	privateChars = `\uE000-\uF8FF\u{F0000}-\u{FFFFD}\u{100000}-\u{10FFFD}`

	// RFC 6570. The operators that it reserves for later are not generated.
	templateLiteral = `[!#$&(-;=?-\[\]_a-z~` + iriChars + privateChars + `]|` + percent
	variableChar    = `(\w|` + percent + `)`
	variable        = variableChar + `(\.?` + variableChar + `)*(\*|:[1-9]\d{0,3})?`
	variables       = variable + `(,` + variable + `)*`
	uriTemplate     = `(` + templateLiteral + `|\{[+#./;?&]?` + variables + `\})*`
	anyURITemplate  = `(` + templateLiteral + `|'|\{[+#./;?&=,!@|]?` + variables + `\})*`
)

// A uriSyntax is a variant of the grammar of RFC 3986.
type uriSyntax struct {
	extra, private string // more characters for every part, and for the query
	// anyAuthority allows what URL libraries refuse: IP versions to come, escapes in a host, and a user beyond ASCII.
	anyAuthority bool
}

var (
	uri    = uriSyntax{}
	anyURI = uriSyntax{anyAuthority: true}
	iri    = uriSyntax{extra: iriChars, private: privateChars}
	anyIRI = uriSyntax{extra: iriChars, private: privateChars, anyAuthority: true}
)

// char returns the pattern for an ordinary character, an escape, or one of more.
func (u uriSyntax) char(more string) string {
	return `([` + uriChars + u.extra + more + `]|` + percent + `)`
}

func (u uriSyntax) authority() string {
	user, host := uri.char(":"), `[`+uriChars+u.extra+`]*`
	if u.anyAuthority {
		const futureIP = `\[[Vv]` + hex + `+\.[` + uriChars + `:]+\]`
		user = u.char(":")
		host = u.char("") + `*|` + futureIP
	}
	return `(` + user + `*@)?(` + host + `|\[` + ipv6 + `\])(:\d*)?`
}

// around returns the pattern for references with a given scheme, and given first segments of a rootless path.
func (u uriSyntax) around(scheme, rootless string) string {
	path := `(/` + u.char(":@/") + `*)?`
	withAuthority := `//` + u.authority() + path
	fromRoot := `/(` + u.char(":@") + u.char(":@/") + `*)?`
	query := `(\?` + u.char(":@/?"+u.private) + `*)?`
	fragment := `(#` + u.char(":@/?") + `*)?`
	return `(` + scheme + `(` + withAuthority + `|` + fromRoot + `|)|(` + rootless + `)` + path + `)` + query + fragment
}

const scheme = `[A-Za-z][A-Za-z0-9+.-]*:`

func (u uriSyntax) absolute() string { return u.around(scheme, scheme+u.char(":@")+`+`) }

func (u uriSyntax) reference() string {
	return u.around(`(`+scheme+`)?`, scheme+u.char(":@")+`+|`+u.char("@")+`+`)
}
