package translate

import (
	"regexp"
	"slices"
	"strings"
)

// A dialect is what one provider's strict mode holds, by its published documentation.
type dialect struct {
	whole bool // all of JSON Schema 2020-12, so that the fields down to recursion do not apply

	keywords      []string // beside type, enum, anyOf, $ref, items, properties, required, title and description
	formats       []string
	maxMinItems   int  // the largest minItems, if there is one
	oneStringRule bool // only one of format, pattern and length applies to a string
	boolEnums     bool // enum may list true or false
	typed         bool // every value needs a type, and every array items
	bareRefs      bool // nothing may stand beside $ref
	allRequired   bool // every key must be required, so null stands for an absent one
	requiredFirst bool // the model writes required keys before the others
	closing       closing
	recursion     recursion

	objectRoot bool // an answer must be an object, as a tool's arguments must everywhere
	limits     limits

	toolName    nameRule
	inputKey    string   // of the schema of a tool's arguments
	outputKey   string   // of the schema of a tool's result, if the dialect has one
	toolMembers []string // the dialect's own, which are carried over
	envelope    envelopeKind
}

// A closing says which objects a dialect closes.
type closing int

const (
	closeNone     closing = iota
	closeUnstated         // objects that have properties and do not mention other keys
	closeAll
)

// A recursion says which cycles of references a dialect takes.
type recursion int

const (
	anyRecursion      recursion = iota
	optionalRecursion           // each cycle must pass a property that is not required
	noRecursion
)

// An envelopeKind says whose wrappers go around schemas and tools.
type envelopeKind int

const (
	openAIEnvelope envelopeKind = iota
	anthropicEnvelope
	geminiEnvelope
	mcpEnvelope
)

// limits holds the sizes past which a provider refuses. Zero is no limit.
type limits struct {
	properties, depth, enumValues, characters int // in one schema
	longEnum, longEnumCharacters              int // an enum with more values than the first has at most so many characters
	tools, optional, unions                   int // in one request
}

// A nameRule says what a tool may be called.
type nameRule struct {
	forbidden   *regexp.Regexp
	length      int
	letterFirst bool // or an underscore
}

var (
	notInPlainNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	commonFormats   = "date-time time date duration email hostname ipv4 ipv6 uuid"
)

var dialects = map[string]*dialect{
	"openai": {
		keywords:    strings.Fields("const pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems"),
		formats:     strings.Fields(commonFormats),
		boolEnums:   true,
		typed:       true,
		bareRefs:    true,
		allRequired: true,
		closing:     closeAll,
		objectRoot:  true,
		limits: limits{
			properties: 5000, depth: 10, enumValues: 1000, characters: 120_000, longEnum: 250, longEnumCharacters: 15_000,
		},
		toolName: nameRule{forbidden: notInPlainNames, length: 64},
		inputKey: "parameters",
		envelope: openAIEnvelope,
	},
	"anthropic": {
		keywords:      strings.Fields("const default pattern minItems"),
		formats:       strings.Fields(commonFormats + " uri"),
		maxMinItems:   1,
		boolEnums:     true,
		typed:         true,
		requiredFirst: true,
		closing:       closeAll,
		recursion:     noRecursion,
		objectRoot:    true,
		limits:        limits{tools: 20, optional: 24, unions: 16},
		toolName:      nameRule{forbidden: notInPlainNames, length: 128},
		inputKey:      "input_schema",
		toolMembers:   strings.Fields("cache_control defer_loading allowed_callers eager_input_streaming"),
		envelope:      anthropicEnvelope,
	},
	"gemini": {
		keywords:    strings.Fields("minimum maximum minItems maxItems prefixItems"),
		formats:     strings.Fields("date-time time date"),
		bareRefs:    true,
		recursion:   optionalRecursion,
		toolName:    nameRule{forbidden: regexp.MustCompile(`[^A-Za-z0-9_.:-]`), length: 128, letterFirst: true},
		inputKey:    "parametersJsonSchema",
		outputKey:   "responseJsonSchema",
		toolMembers: strings.Fields("behavior"),
		envelope:    geminiEnvelope,
	},
	"mcp": {
		whole:       true,
		objectRoot:  true,
		toolName:    nameRule{forbidden: regexp.MustCompile(`[^A-Za-z0-9_.-]`), length: 128},
		inputKey:    "inputSchema",
		outputKey:   "outputSchema",
		toolMembers: strings.Fields("title annotations icons execution _meta"),
		envelope:    mcpEnvelope,
	},
	// Stock vLLM, whose default backend is xgrammar.
	"vllm": {
		keywords: strings.Fields(`const default pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum
			minItems maxItems prefixItems`),
		formats:       strings.Fields(commonFormats + " uri uri-reference uri-template json-pointer relative-json-pointer"),
		oneStringRule: true,
		boolEnums:     true,
		closing:       closeUnstated,
		toolName:      nameRule{forbidden: notInPlainNames, length: 64},
		inputKey:      "parameters",
		envelope:      openAIEnvelope,
	},
}

func (d *dialect) supports(keyword string) bool { return slices.Contains(d.keywords, keyword) }
