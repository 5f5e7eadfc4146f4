// Package spec is the layer that reads what users write, below the grammar engine and everything else.
//
//   - jsonvalue holds JSON and YAML documents as trees, with decimal for exact numbers and yaml12 for YAML's rules
//   - schema reads a JSON Schema, and schemafile one in the dialect of some provider
//   - bundle makes schemas that stand alone out of files that refer to each other, and out of OpenAPI documents
//   - envelope finds the schemas and tools inside a provider's request
//   - toolformat holds the markers that each family of models puts around its calls and its reasoning
//   - chattemplate renders a model's chat template, which shows the format that it uses
//   - textfile takes the byte-order mark off a file
//   - refusal is the one error with which a spec is turned down
//
// Nothing here knows of tokens or masks.
package spec
