package policy_test

import (
	"strings"
	"testing"

	"logitgate/internal/rules/policy"
)

func TestWrongChoicesOfEnumsAndOverruling(t *testing.T) {
	for entry, want := range map[string]string{
		"on_overruled: warn":                                  "expected retry, report or ignore",
		"none_of_these: /a":                                   "list",
		"none_of_these: [category]":                           "such as /category",
		"none_of_these: [1]":                                  "a JSON pointer",
		"none_of_these: [" + strings.Repeat("/a, ", 33) + "]": "limited to 32",
	} {
		_, err := policy.Parse("policy.yaml", "{version: 1, defaults: {"+entry+"}}")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
