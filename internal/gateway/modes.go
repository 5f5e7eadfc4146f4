package gateway

import (
	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
)

// modes are those that a request asks for. An empty one leaves the choice to the policy.
type modes struct {
	all, schema policy.Mode
	tools       map[string]policy.Mode
}

func readModes(v *value) (m modes, err error) {
	read := func(v *value) policy.Mode {
		mode, wrong := policy.ParseMode(textOf(v))
		if wrong != nil {
			err = refuse(pointer(v), "%s: %v", pointer(v), wrong)
		}
		return mode
	}
	wrongShape := refuse("/"+ownKey, "%s must be an object with any of mode, schema, receipt and tools, which is an object of modes", ownKey)
	if v != nil && v.Kind != jsonvalue.Object {
		return m, wrongShape
	}
	for _, member := range membersOf(v) {
		switch {
		case member.Name == "mode":
			m.all = read(member.Value)
		case member.Name == "receipt":
		case member.Name == "schema":
			m.schema = read(member.Value)
		case member.Name == "tools" && member.Value.Kind == jsonvalue.Object:
			m.tools = map[string]policy.Mode{}
			for _, tool := range member.Value.Members {
				m.tools[tool.Name] = read(tool.Value)
			}
		default:
			return m, wrongShape
		}
	}
	return m, err
}
