package main

// templates lists the ways to write each sort of text. The first of a sort leads to no recursion. The holes are:
//
//	«schema»    a text of that sort
//	«schema*,»  the same many times, with what follows the star between them
//	«rule+,»    likewise, where each is a rule that the others can name
//	«"pattern»  a text as a JSON string
//	«n»         a number that mutations change
//	«i», «c»    the index in the nearest repetition, and a letter that depends on it
//	«self», «next»  the name of the rule, and of the one after it; the last rule is followed by "end"
//	«salt»      the trial's serial number, so that the stores know nothing of it
var templates = map[string][]string{
	"regex": {`«re»(«salt»)?`},
	"pattern": {
		`^«re»(«salt»)?$`, `«re»(«salt»)?`, `^«re»(«salt»)?.*$`, `^(?!«re»$)«re»(«salt»)?`, `^(?=«re»)«re»(«salt»)?`,
		`\b«re»\b(«salt»)?`,
	},
	"re": {
		`«class»`, `«class»*`, `«class»+`, `«c»«i»`, `«class»{«n»}`, `«class»{0,«n»}`, `«re»«re»`, `(«re»|«re»)`, `(«re*|»)`, `«re*»`,
		`(«re»)*`, `(«re»)?`, `(«re»){«n»}`, `(«re»){1,«n»}`, `([^«c»]*«c»){«n»}`, `.*«c».{«n»}`, `(?i:«re»)`, `(«re»){«i»}`,
	},
	"class": {`.`, `[a-z]`, `«c»`, `[^«c»]`, `[«c»et ]`, `[^«c»ao]`, `\w`, `\S`, `\d`, `\p{L}`, `\p{Lu}`, `[ -~]`, `[^\x{1«i»}]`},

	"document": {
		`{"$ref":"#/$defs/r0","$defs":{«definition+,»,"end":«scalar»}}`,
	},
	"parameters": {
		`{"type":"object","properties":{«property*,»},"$defs":{«definition+,»,"end":«scalar»}}`,
		`{"type":"object","allOf":[«object»],"$defs":{«definition+,»,"end":«scalar»}}`,
	},
	"definition": {`"«self»":«schema»`},
	"schema": {
		`«scalar»`, `«scalar»`, `«string»`, `«string»`, `«object»`, `«object»`, `«array»`, `«array»`,
		`{"anyOf":[«schema*,»]}`, `{"anyOf":[«schema»,«schema»]}`, `{"oneOf":[«schema*,»]}`, `{"oneOf":[«schema»,«schema»]}`,
		`{"allOf":[«schema*,»]}`, `{"allOf":[«schema»,«schema»]}`, `{"not":«schema»}`,
		`{"if":«schema»,"then":«schema»,"else":«schema»}`, `{"$ref":"#/$defs/«next»"}`,
	},
	"child": {`«scalar»`, `«schema»`, `«schema»`, `{"$ref":"#/$defs/«self»"}`, `{"$ref":"#/$defs/r0"}`, `{}`},
	"scalar": {
		`{"type":"string"}`, `{"type":"integer"}`, `{"type":"number","minimum":-«n».«salt»,"maximum":«n»«i»e«n»}`,
		`{"type":"integer","multipleOf":1«i»«n»,"minimum":«salt»}`, `{"type":"number","multipleOf":0.«n»«i»7}`,
		`{"type":"integer","minimum":«i»,"maximum":«n»«salt»}`, `{"enum":[«value*,»]}`, `{"const":«value»}`, `«string»`,
	},
	"string": {
		`{"type":"string","pattern":«"pattern»}`, `{"type":"string","pattern":«"pattern»,"maxLength":«n»}`,
		`{"type":"string","pattern":«"pattern»,"minLength":«n»}`, `{"type":"string","minLength":«n»}`,
		`{"type":"string","maxLength":«n»«i»}`, `{"type":"string","format":"«format»"}`,
		`{"type":"string","format":"«format»","pattern":«"pattern»,"maxLength":«n»}`,
		`{"type":"string","not":{"enum":[«value*,»]}}`,
	},
	"format": {`email`, `uri`, `date-time`, `hostname`, `ipv6`, `duration`, `uri-reference`},
	"value":  {`"«word»"`, `«n»«i»`, `[«value*,»]`, `{"«word»":«value»}`},
	"word":   {`«c»«i»«salt»`, `«c»`, `«word*»`, `«word» «word»`, `é«i»`, `the`},
	"object": {
		`{"type":"object","minProperties":«n»}`, `{"type":"object","properties":{«property*,»}}`,
		`{"type":"object","properties":{«property»},"required":["k«i»"]}`,
		`{"type":"object","properties":{«property*,»},"required":[«key*,»],"additionalProperties":«child»}`,
		`{"type":"object","properties":{«property*,»},"minProperties":«n»}`,
		`{"type":"object","patternProperties":{«patterned*,»},"minProperties":«n»}`,
		`{"type":"object","propertyNames":«string»,"additionalProperties":«child»,"minProperties":«n»}`,
		`{"type":"object","properties":{«property*,»},"dependentRequired":{«dependency*,»}}`,
		`{"type":"object","dependentSchemas":{«property*,»},"maxProperties":«n»}`,
		`{"type":"object","anyOf":[«object*,»],"unevaluatedProperties":«child»}`, `{"required":[«key»]}`,
	},
	"key":        {`"k«i»"`, `"k«i»«word»"`},
	"property":   {`"k«i»":«child»`, `"«word»«i»":«child»`},
	"patterned":  {`"«c»«i»":«child»`, `«"pattern»:«child»`},
	"dependency": {`"k«i»":[«key*,»]`, `"k«i»":["k«i»0"]`},
	"array": {
		`{"type":"array","items":«child»}`, `{"type":"array","items":«child»,"minItems":«n»}`,
		`{"type":"array","items":«child»,"maxItems":«n»«i»}`, `{"type":"array","prefixItems":[«child*,»],"items":«child»}`,
		`{"type":"array","items":«scalar»,"uniqueItems":true,"minItems":«n»}`,
		`{"type":"array","contains":«child»,"minContains":«n»}`, `{"type":"array","contains":«child»,"maxContains":«n»}`,
	},

	"choice": {`[«text*,»]`, `[«text*,»,«text*,»]`},
	"text":   {`"«word»«i»"`, `"«i»«word»"`},

	"gbnf":     {"root ::= r0 \"«salt»\"?\n«gbnfRule+\n»\nend ::= «gbnfAtom»", "root ::= r0+\n«gbnfRule+\n»\nend ::= «gbnfAtom»"},
	"gbnfRule": {`«self» ::= «gbnfPart» | «gbnfAtom»`, `«self» ::= «gbnfPart» | «next»`, `«self» ::= «gbnfPart»`},
	"gbnfAtom": {`[a-z]`, `"«word»"`, `[^«c»]`, `[^()]+`, `.`, `""`, `[a-z ]*`, `Regex(«"regex»)`, `<[«n»-9«n»]>`},
	"gbnfPart": {
		`«gbnfAtom»`, `«self»`, `«next»`, `root`, `«gbnfPart» «gbnfPart»`, `(«gbnfPart» | «gbnfPart»)`, `(«gbnfPart* | »)`,
		`«gbnfPart* »`, `(«gbnfPart»)*`, `(«gbnfPart»)+`, `(«gbnfPart»)?`, `(«gbnfPart»){0,«n»}`, `(«gbnfPart»){«n»}`,
		`"(" «gbnfPart» ")"`,
	},

	"lark":     {"start: r0 \"«salt»\"?\n«larkRule+\n»\nend: «larkAtom»\n«ignore»", "start: r0+\n«larkRule+\n»\nend: «larkAtom»"},
	"ignore":   {``, `%ignore " "`, `%ignore /«regex»/`},
	"larkAtom": {`/[a-z]/`, `"«word»"`, `"«word»"i`, `/«regex»/`, `/[^()]+/`, `%json «document»`},
	"larkRule": {
		`«self»: «larkPart» | «larkAtom»`, `«self»: «larkPart» | «next»`, `«self»: «larkPart»`,
		"«self»: T«i» | «larkPart» | «next»\nT«i»: «terminal»",
		"«self»: l«i» «larkPart» | «next»\nl«i»[lazy]: /«regex»/ \"«word»\"",
	},
	"terminal": {`/«regex»/`, `/«regex»/ & ~/«re»/`, `(«terminal* & »)`, `(«terminal* | »)`, `~(«terminal»)`, `(«terminal»)+`},
	"larkPart": {
		`«larkAtom»`, `«self»`, `«next»`, `start`, `«larkPart» «larkPart»`, `(«larkPart» | «larkPart»)`, `(«larkPart* | »)`,
		`«larkPart* »`, `(«larkPart»)*`, `(«larkPart»)+`, `[«larkPart»]`, `(«larkPart»)~0..«n»`, `"(" «larkPart» ")"`,
	},

	"node": {
		`{"type":"any_text"}`, `{"type":"const_string","value":"«word»"}`, `{"type":"regex","pattern":«"regex»}`,
		`{"type":"any_text","excludes":[«text*,»]}`, `{"type":"any_text","excludes":[«text*,»],"max_chars":«n»}`,
		`{"type":"any_text","max_tokens":«n»}`, `{"type":"exclude_token","exclude_tokens":[«i»,«n»]}`,
		`{"type":"grammar","grammar":«"gbnf»}`, `{"type":"grammar","syntax":"lark","grammar":«"lark»}`,
		`{"type":"json_schema","json_schema":«document»}`, `{"type":"json_schema","style":"«style»","json_schema":«parameters»}`,
		`{"type":"json_schema","style":"«style»","any_order":true,"json_schema":«parameters»}`,
		`{"type":"sequence","elements":[«node*,»]}`, `{"type":"sequence","elements":[«node»,«node»]}`,
		`{"type":"or","elements":[«node*,»]}`, `{"type":"or","elements":[«node»,«node»]}`, `{"type":"star","content":«node»}`,
		`{"type":"repeat","min":0,"max":«n»,"content":«node»}`, `«tag»`,
		`{"type":"tags_with_separator","separator":"«c»","tags":[«tag*,»]}`,
		`{"type":"triggered_tags","triggers":["<"],"tags":[«tag*,»]}`,
	},
	"tag": {
		`{"type":"tag","begin":"<«i»","content":«node»,"end":"«word»"}`, `{"type":"tag","begin":"<","content":«node»,"end":[«text*,»]}`,
	},
	"style": {`qwen_xml`, `minimax_xml`, `glm_xml`, `deepseek_xml`, `cohere_xml`, `minimax_m3_xml`, `gemma`},

	"tools": {
		`{"format":"«family»","tool_choice":"required","reasoning":false,"tools":[«tool*,»]}`,
		`{"format":"«family»","tools":[«tool*,»],"response_schema":«document»}`,
		`{"format":"«family»","tools":[«tool*,»],"max_tool_calls":«n»}`,
	},
	"family": {`hermes`, `qwen3`, `qwen3-coder`, `llama3`, `deepseek`, `deepseek-v3.1`},
	"tool":   {`{"type":"function","function":{"name":"f«i»","parameters":«parameters»}}`},

	// A script is what the model would like to write. The walk passes over what the masks forbid of it.
	"script": {
		`«piece*»`, `«piece»«script»`, `«script»«script»`, `«script*»`, `[«script*,»`, `{«member*,»`, `"«piece* »"`,
	},
	"member": {`"k«i»":«piece»`, `"«c»«i»":«script»`, `"k«i»":"«word»"`},
	"piece": {
		`«c»`, `a`, ` the quick brown fox jumps over lazy dogs`, `«word»`, `"`, `"«word»",`, `«i»,`, `«n»`, `[`, `]`, `{"k«i»":`, `}`,
		`(`, `)`, ` `, `<`, `<«i»`, `\u00e9`, `日本`, `</think>`, `<tool_call>`, `</parameter>`, "\n",
	},
}
