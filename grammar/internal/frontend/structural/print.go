package structural

import (
	"strconv"

	"logitgate/internal/spec/jsonvalue"
)

// Print returns the structural tag with the given format, as compact JSON.
func Print(root *Node) string {
	var p printer
	p.raw(`{"type":"structural_tag","format":`)
	p.node(root)
	p.raw("}")
	return string(p.out)
}

type printer struct {
	out     []byte
	digests bool // write schemas and grammars as their digests
}

func (p *printer) raw(text string)    { p.out = append(p.out, text...) }
func (p *printer) quoted(text string) { p.out = jsonvalue.AppendQuoted(p.out, text) }

func (p *printer) node(n *Node) {
	p.raw(`{"type":"` + n.Type + `"`)
	for _, f := range n.fields() {
		if f.required || !isDefault(f) {
			p.raw(`,"` + f.name + `":`)
			p.field(n, f.into)
		}
	}
	p.raw("}")
}

// isDefault reports whether an optional member can be left out. Of the booleans, only "loop" is true by default.
func isDefault(f field) bool {
	switch value := f.into.(type) {
	case *bool:
		return *value == (f.name == "loop")
	case *string:
		return f.name == "order" && *value == ""
	case **bool:
		return *value == nil
	case **int:
		return *value == nil
	case *texts:
		return len(*value) == 0
	case *tokens:
		return len(*value) == 0
	}
	return false
}

func (p *printer) field(n *Node, value any) {
	switch value := value.(type) {
	case *string:
		if p.digests && n.source != nil && value == &n.Text {
			digest := n.source.Digest()
			p.out = append(p.out, digest[:]...)
		} else {
			p.quoted(*value)
		}
	case *bool:
		p.raw(strconv.FormatBool(*value))
	case **bool:
		p.raw(strconv.FormatBool(**value))
	case *int:
		p.raw(strconv.Itoa(*value))
	case **int:
		p.raw(strconv.Itoa(**value))
	case **Schema:
		if p.digests {
			p.out = append(p.out, (*value).Digest[:]...)
		} else {
			p.raw((*value).text)
		}
	case **Node:
		p.node(*value)
	case *[]*Node:
		printList(p, *value, p.node)
	case *tags:
		printList(p, *value, p.node)
	case *Marker:
		p.edge(*value)
	case *[]Marker:
		if len(*value) == 1 {
			p.edge((*value)[0])
		} else {
			printList(p, *value, p.marker)
		}
	case *texts:
		printList(p, *value, p.marker)
	case *tokens:
		printList(p, *value, p.marker)
	case *oneToken:
		p.marker(Marker(*value))
	case *textRules:
		printList(p, *value, p.rule)
	case *idRules:
		printList(p, *value, p.rule)
	}
}

func printList[T any](p *printer, items []T, write func(T)) {
	p.raw("[")
	for i, item := range items {
		if i > 0 {
			p.raw(",")
		}
		write(item)
	}
	p.raw("]")
}

// edge writes the begin or end of a tag.
func (p *printer) edge(m Marker) {
	if m.isToken {
		p.node(&Node{Type: token, Begin: m})
	} else {
		p.marker(m)
	}
}

func (p *printer) marker(m Marker) {
	if m.id != nil {
		p.raw(strconv.Itoa(*m.id))
	} else {
		p.quoted(m.Text)
	}
}

func (p *printer) rule(r rule) {
	p.raw("[")
	p.marker(r.trigger)
	p.raw(",")
	p.node(r.content)
	p.raw("]")
}
