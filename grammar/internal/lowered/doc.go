// Package lowered is the layer between the front ends and the machines: the two forms that every spec is reduced to.
//
//   - normal turns a JSON Schema into a union of plain shapes, with no allOf, not or if left
//   - style lists the ways to write a tool's arguments other than as JSON
//   - cfg is a context-free grammar, whose leaves are expressions, special tokens and JSON Schemas
//
// It stands on the layers regex and store.
package lowered
