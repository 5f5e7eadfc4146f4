package gateway

import (
	"strings"
	"testing"

	"logitgate/internal/gateway/neutral"
)

func allowing(mode string, names ...string) string {
	list := array()
	for _, name := range names {
		list.Items = append(list.Items, object("type", "function", "function", object("name", name)))
	}
	return `,"tool_choice":` + object("type", "allowed_tools", "allowed_tools", object("mode", mode, "tools", list)).Compact()
}

func TestAllowedTools(t *testing.T) {
	play(t, []scene{
		{name: "an undeclared tool", request: tools + allowing("auto", "query"), outcome: neutral.Invalid, rejected: true, wire: []string{"!tool_calls"},
			script: []line{calls("wipe {broken"), calls("wipe {broken"), calls("wipe {broken")}},
		{name: "a tool that is not allowed", request: tools + allowing("auto", "query"), script: []line{calls("ping {}"), calls(week)},
			calls: []string{week}, passes: [][]string{{`"tool_choice":"auto"`, strict, "!ping", "!allowed_tools"}}},
		{name: "broken arguments", request: tools + allowing("auto", "query"), script: []line{calls("query {}"), calls(week)}, calls: []string{week}},
		{name: "required", request: tools + allowing("required", "ping", "query"), script: []line{says(""), calls(week)}, calls: []string{week},
			passes: [][]string{{`"tool_choice":"required"`}, {"a tool must be called"}}},
		{name: "none", request: tools + allowing("auto"), script: []line{calls(week), says("No.")}, text: "No.", passes: [][]string{{`"tool_choice":"none"`}}},
		{name: "under a policy", setUp: ruled, request: tools + allowing("auto", "query"), script: []line{calls(years), calls(week)}, calls: []string{week}},
		{name: "one grammar", setUp: hermes, request: both + allowing("auto", "query"), script: []line{says(one)}, text: one,
			passes: [][]string{{tagged, "!ping"}}},
		{name: "as Responses spells it", script: []line{calls(week), calls("ping {}")}, calls: []string{"ping {}"},
			request: tools + `,"tool_choice":{"type":"allowed_tools","mode":"auto","tools":[{"type":"function","name":"ping"}]}`},
	})
}

// With no function allowed there is nothing to check, so the backend must get the list that keeps the model from one.
func TestOnlyAnOpaqueToolIsAllowed(t *testing.T) {
	const members = `"tools":[` + query + `,{"type":"custom","custom":{"name":"shell"}}],` +
		`"tool_choice":{"type":"allowed_tools","mode":"auto","tools":[{"type":"custom","name":"shell"}]}`
	r := start(t, listed, says("No."))
	r.chat(members, false)
	same(t, "body", r.sent()[0], "{"+question+","+members+"}")
}

func TestFunctions(t *testing.T) {
	functions := `"functions":[` + constant(query).At("function").Compact() + `,{"name":"ping"}]`
	called := []string{"function_call " + week}
	play(t, []scene{
		{name: "a call", request: functions, script: []line{calls(week)}, calls: called, wire: []string{`"finish_reason":"function_call"`, "!tool_calls"},
			passes: [][]string{{`"tools":[{"type":"function"`, strict, `"parallel_tool_calls":false`, `!"functions"`}}},
		{name: "an undeclared one", request: functions, outcome: neutral.Invalid, rejected: true, wire: []string{"!function_call"},
			script: []line{calls("wipe {broken"), calls("wipe {broken"), calls("wipe {broken")}},
		{name: "broken arguments", request: functions, calls: called,
			script: []line{whole(`"message":{"function_call":{"name":"query","arguments":"{"}}`), calls(week)}},
		{name: "two calls", request: functions, script: []line{calls(week, week), calls(week)}, calls: called},
		{name: "a named one", request: functions + `,"function_call":{"name":"query"}`, script: []line{calls("ping {}"), calls(week)}, calls: called,
			passes: [][]string{{`"tool_choice":{"type":"function","function":{"name":"query"}}`, "!function_call"}}},
		{name: "none", request: functions + `,"function_call":"none"`, script: []line{calls(week), says("No.")}, text: "No."},
		{name: "under a policy", setUp: ruled, request: functions, script: []line{calls(years), calls(week)}, calls: called},
		{name: "function_call beside tools", request: tools + `,"function_call":"auto"`, script: []line{calls("wipe {}"), calls(week)}, calls: []string{week}},
	})

	r := start(t, setUp{}, says("Seven."))
	r.post(chatPath, `{`+functions+`,"messages":[{"role":"user","content":"How many?"},
		{"role":"assistant","function_call":{"name":"ping","arguments":"{}"}},{"role":"function","name":"ping","content":"7"}]}`)
	holds(t, "earlier calls", r.sent()[0], `"tool_calls":[{"id":"call00001","type":"function","function":{"name":"ping","arguments":"{}"}}]`,
		`{"role":"tool","name":"ping","content":"7","tool_call_id":"call00001"}`)
}

func TestCallsAreCheckedBesideWhatCannotBe(t *testing.T) {
	const custom = `{"type":"custom","custom":{"name":"shell"}}`
	mixed := `"tools":[` + query + "," + custom + `]`
	part := func(call string) string { return chunk(`{"tool_calls":[{"index":0,`+call+`}]}`, "") }
	shell := raw(200, streamType, part(`"id":"c","type":"custom","custom":{"name":"shell","input":"ls"}`)+part(`"custom":{"input":" -l"}`)+chunk("{}", `"tool_calls"`))
	scenes := []scene{
		{name: "a custom tool", setUp: hermes, request: mixed, script: []line{calls("query {}"), calls(week)}, calls: []string{week},
			passes: [][]string{{custom, strict, unmasked}}, wire: []string{`"notes":[{"pointer":"/tools/1","message":"the gateway does not check this"}]`}},
		{name: "its call", request: mixed, script: []line{calls("shell {}"), shell}, calls: []string{" "},
			wire: []string{`"type":"custom","custom":{"name":"shell","input":"ls -l"}`}},
		{name: "a custom call of a function", request: strings.Replace(tools, "ping", "shell", 1), script: []line{shell, calls(week)}, calls: []string{week}},
		{name: "a structural tag", setUp: hermes, request: tools + `,"response_format":{"type":"structural_tag","own":1}`, calls: []string{week},
			script: []line{calls("wipe {}"), calls(week)}, passes: [][]string{{tools, `{"type":"structural_tag","own":1}`}}},
		{name: "the markup that it asks for", chatOnly: true, request: tools + `,"grammar":"root ::= .+"`, script: []line{says("<function=query>")}, text: "<function=query>",
			passes: [][]string{{`"grammar"`}}, wire: []string{`"pointer":"/grammar"`}},
	}
	for i := range scenes {
		scenes[i].unchecked = listed.unchecked
	}
	play(t, scenes)
}

func TestNotesReachTheClient(t *testing.T) {
	const misspelt = `{"type":"object","properties":{"n":{"type":"integer","maximun":5}}}`
	noteAt := func(pointer string) []string {
		return []string{`"notes":[{"pointer":"` + pointer + `/properties/n/maximun","message":`, "maximum"}
	}
	noted := []string{`/properties/n/maximun","message":`}
	answer := `"response_format":{"type":"json_schema","json_schema":{"name":"a","schema":` + misspelt + `}}`
	tool := `"tools":[` + query + `,{"function":{"name":"f","parameters":` + misspelt + `}}]`
	play(t, []scene{
		{name: "an answer", request: answer, script: []line{says(one)}, text: one, wire: noted, chatWire: noteAt("/response_format/json_schema/schema")},
		{name: "a guided field", request: `"guided_json":` + misspelt, script: []line{says(one)}, text: one, wire: noteAt("/guided_json")},
		{name: "a tool", request: tool, script: []line{says("No.")}, text: "No.", wire: noted, chatWire: noteAt("/tools/1/function/parameters")},
		{name: "a function", request: `"functions":[{"name":"f","parameters":` + misspelt + `}]`, script: []line{says("No.")}, text: "No.",
			wire: noteAt("/functions/0/parameters")},
		{name: "an error", request: tool, script: []line{calls("x {}"), calls("x {}"), calls("x {}")}, outcome: neutral.Invalid, rejected: true,
			wire: noted, chatWire: noteAt("/tools/1/function/parameters")},
		{name: "none", request: both, script: []line{calls(week)}, calls: []string{week}, wire: []string{"!notes"}},
	})

	const maxNotes = 50
	many := array()
	for i := range maxNotes + 9 {
		many.Items = append(many.Items, object("function", object("name", strings.Repeat("f", i+1), "parameters", constant(misspelt))))
	}
	notes := start(t, setUp{}, says("No.")).chat(`"tools":`+many.Compact(), false).report.At("notes").AsItems()
	same(t, "notes", len(notes), maxNotes+1)
}

func TestAMisplacedSchemaDoesNotEmptyTheArguments(t *testing.T) {
	for request, accepted := range map[string]bool{
		`"tools":[{"function":{"name":"f","input_schema":` + address + `}}]`:           false,
		`"tools":[{"function":{"name":"f","params":` + address + `}}]`:                 false,
		`"tools":[{"function":{"name":"f"},"parameters":` + address + `}]`:             false,
		`"tools":[{"function":{"name":"f","type":"object","properties":{"city":{}}}}]`: false,
		`"tools":[{"function":{"name":"f","parameters":{"days":"how many"}}}]`:         false,
		`"tools":[{"function":{"name":"f","parameters":{"description":"None."}}}]`:     true,
		`"functions":[{"name":"f","schema":` + address + `}]`:                          false,
		`"tools":[{"function":{"name":"f","parameters":null,"strict":true}}]`:          true,
		`"tools":[{"function":{"name":"f","response":` + address + `}}]`:               true,
		`"tools":[{"function":{"name":"f"},"cache_control":{"type":"ephemeral"}}]`:     true,
	} {
		r := start(t, setUp{}, calls("f {}"))
		got := r.chat(request, false)
		same(t, "accepts "+request, got.problem == nil, accepted)
		same(t, "asks the backend "+request, len(r.sent()) > 0, accepted)
	}
}
