package chattemplate

import (
	"strings"
	"testing"

	"logitgate/internal/spec/jsonvalue"
)

func render(source string) (string, error) {
	template, err := Parse(source)
	if err != nil {
		return "", err
	}
	return template.Render(jsonvalue.MustParse(`{"v": {"z": [1, 2.5, true, null], "a": "é"}}`))
}

func TestTextIsAsInJinja(t *testing.T) {
	for source, want := range map[string]string{
		"{{ v | tojson }}": `{"z": [1, 2.5, true, null], "a": "é"}`,
		"  {% for i in range(3) %}\n{{ i }}\n  {% endfor %}\n":                   "0\n1\n2\n",
		"a {%- for i in range(5, 1, -2) -%}  \n {{ i }} {%- endfor %}":           "a53",
		`{{ 'a' ~ ', '.join([v.a, "b"]) if v.a is not eq 'x' }}`:                 "aé, b",
		"{% macro f(x) -%} ({{ x }}) {%- endmacro %}{{ f(1) }}":                  "(1)",
		"{% set n = namespace(a='x') %}\n{% set n.a = n.a ~ 'y' -%}  {{ n.a }}":  "xy",
		"{% set s %}a=b{% endset %}{{ s }}{% if v is sameas true %}!{% endif %}": "a=b",
	} {
		if got, err := render(source); got != want {
			t.Errorf("%q: got %q, %v, want %q", source, got, err, want)
		}
	}
}

func TestTemplatesThatAreStopped(t *testing.T) {
	const doubling = "{% set n = namespace(s=START) %}{% for i in range(99) %}{% set n.s = n.s + n.s %}{% endfor %}"
	for source, want := range map[string]string{
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}":                                 "limit",
		"{{ range(99999999999) }}":                                                        "limit",
		"{% set s = 'a' * 999 %}{% for a in s %}{% for b in s %}{% endfor %}{% endfor %}": "limit",
		strings.Replace(doubling, "START", "'a'", 1):                                      "limit",
		strings.Replace(doubling, "START", "[1]", 1):                                      "limit",
		"{{ 'a' * 999999 }}":                                                              "limit",
		strings.Repeat("a", maxSize+1):                                                    "limit",
		"{{ range() }}":                                                                   "jinja",
		"{% include '/etc/hostname' %}":                                                   "include",
	} {
		if _, err := render(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %.200v, want %s", source, err, want)
		}
	}
}
