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

		"a {{ 1 }}{%- if v %}{{ 2 }}\nb{% endif %}":                                              "a 12\nb",
		"  {%+ if v %}{# it's -#}  a{% endif +%}\nb\n":                                           "  a\nb",
		`{% raw %}{{ "a {% if{% endraw %}`:                                                       `{{ "a {% if`,
		`{{ "a" 'b\u00e9\r\'' "\d" }}{{ {'a': {'b': 1}} | tojson }}`:                             "abé\r'\\d" + `{"a": {"b": 1}}`,
		"{% with a = 1, b = 2 %}{{ a + b }}{% endwith %}{{ a }}":                                 "3",
		"{% set a, b = 'x:y:z'.split(':', 1) %}{{ b }}{{ a }}{{ b.rsplit(':', 1)[1] }}":          "y:zxz",
		"{% set l = [1] %}{% do l.extend([2]) %}{% set _ = l.append(3) %}{{ l }}":                "[1, 2, 3]",
		"{% for (k, x) in v | dictsort %}{{ k }}{{ loop.index0 % 2 * 3 }}{% endfor %}":           "a0z3",
		"{{ [v, {}] | selectattr('a') | map(attribute='a') | map('upper') | join }}":             "É",
		"{{ v | list }}{{ w | list }}{{ [0, 1] | select | list }}{{ v.a | first }}":              "['z', 'a'][][1]é",
		"{{ '%s-%d' % ('a', 1) }}{{ '%s' | format(v.a) }}{{ 2 * '=' }}{{ '-' * 2 }}":             "a-1é==--",
		"{{ v.a.startswith(('x', 'é')) }}{{ v.a is in ['é'] }}{{ v.a.removesuffix('é') }}":       "TrueTrue",
		"{{ {'items': 1}.items() | list }}{{ none | string }}":                                   "[['items', 1]]None",
		"{{ '{{{}{n}}}'.format(1, n='a') }}{{ 'abc'[::-1] }}{{ [1, 2, 3][1:][-1] }}":             "{1a}cba3",
		"{% generation %}{% for i in [1, 2] %}{{ i }}{% break %}{% endfor %}{% endgeneration %}": "1",
	} {
		if got, err := render(source); got != want {
			t.Errorf("%q: got %q, %v, want %q", source, got, err, want)
		}
	}
}

func TestTemplatesThatAreStopped(t *testing.T) {
	const doubling = "{% set n = namespace(s=START) %}{% for i in range(99) %}{% set n.s = n.s + n.s %}{% endfor %}"
	for source, want := range map[string]string{
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}":                                            "limit",
		"{{ range(99999999999) }}":                                                                   "limit",
		"{% set s = 'a' * 999 %}{% for a in s %}{% for b in s %}{% endfor %}{% endfor %}":            "limit",
		strings.Replace(doubling, "START", "'a'", 1):                                                 "limit",
		strings.Replace(doubling, "START", "[1]", 1):                                                 "limit",
		"{{ 'a' * 999999 }}":                                                                         "limit",
		strings.Repeat("a", maxSize+1):                                                               "limit",
		"{{ 'x' * 10**12 }}":                                                                         "limit",
		"{{ 1000000000000 * 'x' }}":                                                                  "limit",
		"{{ 'x' | indent(1000000000000) }}":                                                          "limit",
		"{{ v | tojson(indent=10**12) }}":                                                            "limit",
		"{% set s = 'x' * 99999 %}{{ s.replace('x', s) }}":                                           "limit",
		"{% set s = 'x' * 99999 %}{% for a in s %}{{ s }}{% endfor %}":                               "limit",
		"{% set l = [] %}{{ [l, l.append(l)] }}":                                                     "limit",
		"{% set n = namespace(s=1) %}{% for i in range(99) %}{% set n.s = [n.s, n.s] %}{% endfor %}": "limit",
		"{{ " + strings.Repeat("(", 99999):                                                           "limit",
		"{{ [1][0:10**12:2] }}":                                                                      "limit",
		"{{ range() }}":                                                                              "jinja",
		"{% include '/etc/hostname' %}":                                                              "include",
	} {
		if _, err := render(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %.200v, want %s", source, err, want)
		}
	}
}
