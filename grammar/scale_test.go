package grammar

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	"logitgate/vocab"
)

// list joins n texts, each the format filled in with its index.
func list(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(format, "%d", fmt.Sprint(i))
	}
	return strings.Join(parts, ", ")
}

// A workload makes a schema and an output of size n.
type workload struct {
	name    string
	size    int // ten times what is usual
	options Options
	make    func(n int) (schema, output string)
}

func manyProperties(required bool) func(int) (string, string) {
	return func(n int) (string, string) {
		names := ""
		if required {
			names = list(n, `"key_%d"`)
		}
		return fmt.Sprintf(`{"type": "object", "properties": {%s}, "required": [%s]}`, list(n, `"key_%d": {"type": "integer", "maximum": 99}`), names),
			"{" + list(n, `"key_%d": 1`) + "}"
	}
}

var workloads = []workload{
	{"enum-values", 100_000, Options{}, func(n int) (string, string) {
		return fmt.Sprintf(`{"type": "array", "items": {"enum": [%s]}}`, list(n, `"value %d"`)), "[" + list(n/100, `"value %d"`) + "]"
	}},
	{"required-properties", 5_000, Options{}, manyProperties(true)},
	{"optional-properties", 5_000, Options{}, manyProperties(false)},
	{"loose-order-properties", 5_000, Options{Order: LooseOrder}, manyProperties(true)},
	{"any-order-properties", 5_000, Options{Order: AnyOrder}, manyProperties(true)},
	{"string-tokens", 100_000, Options{}, func(n int) (string, string) {
		return `{"type": "string", "maxLength": 10000000}`, `"` + strings.Repeat(" the", n) + `"`
	}},
	{"key-tokens", 100_000, Options{}, func(n int) (string, string) {
		return `{"type": "object"}`, `{"` + strings.Repeat(" the", n) + `": 1}`
	}},
	{"array-tokens", 100_000, Options{}, func(n int) (string, string) {
		return `{"type": "array", "maxItems": 1000000}`, "[" + list(n/8, `{"a": %d}`) + "]"
	}},
	{"map-tokens", 100_000, Options{}, func(n int) (string, string) {
		return `{"type": "object", "additionalProperties": {"type": "integer"}}`, "{" + list(n/8, `"k%d": 1`) + "}"
	}},
	{"unique-tokens", 100_000, Options{}, func(n int) (string, string) {
		return `{"type": "array", "items": {"type": "string"}, "uniqueItems": true}`, "[" + list(n/5, `"k%d"`) + "]"
	}},
	{"unique-object-tokens", 20_000, Options{}, func(n int) (string, string) {
		return `{"type": "array", "items": {"properties": {"a": {"type": "string"}}}, "uniqueItems": true}`, "[" + list(n/10, `{"a": "k%d"}`) + "]"
	}},
}

func (w workload) prepare(t testing.TB, v *vocab.Vocabulary, n int) (run func(*Compiler)) {
	schema, output := w.make(n)
	tokens, err := v.Encode(output)
	if err != nil {
		t.Fatal(err)
	}
	tokens = append(tokens, v.Stops()[0])
	words := make([]uint32, mask.Words(v.Size()))
	return func(c *Compiler) {
		m := mustCompile(t, c, Spec{JSONSchema, schema, w.options}).Start()
		for i, token := range tokens {
			allowed, err := m.Mask()
			if err == nil {
				allowed.Fill(words)
				m, err = m.Advance(token)
			}
			if err != nil || !allowed.Has(token) {
				t.Fatalf("token %d is masked, or %v", i, err)
			}
		}
	}
}

func allocated(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestMemoryGrowsWithTheInput(t *testing.T) {
	v := testvocab.Small()
	for _, w := range workloads {
		var bytes [2]uint64
		size := byLength(w.size/10, w.size)
		for i, n := range []int{size / 10, size} {
			run, c := w.prepare(t, v, n), NewCompiler(v, 0)
			bytes[i] = allocated(func() { run(c) })
		}
		if bytes[1] > 20*bytes[0] {
			t.Errorf("%s: ten times the input allocates %d bytes, up from %d", w.name, bytes[1], bytes[0])
		}
	}
}

// BenchmarkScale compiles a schema and masks each token of an output, at the usual size and at ten times that.
func BenchmarkScale(b *testing.B) {
	v := testvocab.Corpus(b, "llama3.1")
	c := NewCompiler(v, 0)
	for _, w := range workloads {
		for _, n := range []int{w.size / 10, w.size} {
			b.Run(fmt.Sprintf("%s/%d", w.name, n), func(b *testing.B) {
				run := w.prepare(b, v, n)
				b.ReportAllocs()
				for b.Loop() {
					run(c)
				}
			})
		}
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestStoresStayWithinTheirBudget(t *testing.T) {
	budget, schemas := int64(byLength(4<<20, 16<<20)), byLength(2_500, 100_000)
	v := testvocab.Small()
	c := NewCompiler(v, budget)
	before, most := liveBytes(), int64(0)
	for i := range schemas {
		w := workload{make: func(int) (string, string) {
			return fmt.Sprintf(`{"properties": {"k%d": {"pattern": "^%d[a-z]*$"}, "n": {"maximum": %d}}}`, i, i, i), fmt.Sprintf(`{"k%d":"%d","n":%d}`, i, i, i)
		}}
		if w.prepare(t, v, 1)(c); i%(schemas/20) == 0 {
			most = max(most, liveBytes()-before)
		}
	}
	if t.Logf("at most %d of %d bytes over %d schemas", most, budget, schemas); most > budget {
		t.Error("the stores passed their budget")
	}
	runtime.KeepAlive(c)
}

// pastLimits are schemas that would take far too long, or far too much memory, to compile.
var pastLimits = map[string]string{
	"product":  fmt.Sprintf(`{"allOf": [%s]}`, list(40, `{"anyOf": [{"required": ["a%d"]}, {"required": ["b%d"]}]}`)),
	"one-of":   fmt.Sprintf(`{"oneOf": [%s]}`, list(5000, `{"properties": {"a%d": {"type": "integer"}, "b%d": {"type": "integer"}}}`)),
	"negation": `{"type": "string", "not": {"pattern": "a.{40}b"}}`,
	"patterns": fmt.Sprintf(`{"properties": {%s}}`, list(200, `"k%d": {"type": "string", "pattern": "^(?!.*a.{11}%d)"}`)),
	"regions":  fmt.Sprintf(`{"patternProperties": {%s}}`, list(30, `"x%dy": {"minimum": %d}`)),
	"contains": `{"type": "array", "contains": {"const": 1}, "minContains": 100000000}`,
	"nesting":  strings.Repeat(`{"items":`, 100_000) + "{}" + strings.Repeat("}", 100_000),
	"size":     `{"enum": [` + strings.Repeat(`"a",`, 10<<20) + `"a"]}`,
}

func refuse(t testing.TB, c *Compiler, schema string) {
	source, err := Parse(Spec{Kind: JSONSchema, Text: schema})
	if err == nil {
		_, err = c.Compile(source)
	}
	if e, ok := errors.AsType[*Error](err); !ok || e.Cause != TooLarge {
		t.Errorf("got %v, want a refusal as too large", err)
	}
}

func TestPastLimitsIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("each refusal spends a whole compile's work")
	}
	for name, schema := range pastLimits {
		t.Run(name, func(t *testing.T) {
			c := NewCompiler(testvocab.Small(), 0)
			if bytes := allocated(func() { refuse(t, c, schema) }); bytes > 500e6 {
				t.Errorf("the refusal allocated %d bytes", bytes)
			}
		})
	}
}

func BenchmarkRefusal(b *testing.B) {
	for name, schema := range pastLimits {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				refuse(b, NewCompiler(testvocab.Small(), 0), schema)
			}
		})
	}
}

func TestGoroutinesShareGrammarsWhileStoresAreEmptied(t *testing.T) {
	v := testvocab.Small()
	alone, shared := NewCompiler(v, 0), NewCompiler(v, 256<<10)
	for _, spec := range awkwardSpecs() {
		want, got := mustCompile(t, alone, spec), mustCompile(t, shared, spec)
		var group sync.WaitGroup
		for seed := range 3 {
			group.Go(func() {
				a, b := want.Start(), got.Start()
				for step := 1; step < 12; step++ {
					x, errA := a.Mask()
					y, errB := b.Mask()
					if errA != nil || errB != nil || x.ID() != y.ID() {
						t.Errorf("%s: the masks differ at step %d (%v, %v)", spec.Text, step, errA, errB)
						return
					}
					token := x.AppendTokens(nil)[(seed+1)*step*7919%x.Count()]
					a, _ = a.Advance(token)
					b, _ = b.Advance(token)
				}
			})
		}
		group.Wait()
	}
}

// A large object's next keys are derived from those of whichever output came last, so outputs take turns here.
func TestLargeObjectsAllowExactlyTheKeysThatAreLeft(t *testing.T) {
	const n, forbidden = 200, 7
	properties := strings.Replace(list(n, `"k%d": {}`), fmt.Sprintf(`"k%d": {}`, forbidden), fmt.Sprintf(`"k%d": false`, forbidden), 1)
	random := rand.New(rand.NewPCG(7, 7))
	for _, order := range []Order{DeclaredOrder, LooseOrder, AnyOrder} {
		for _, required := range [][]int{nil, {90}, {3, 150, n - 1}} {
			var names []string
			for _, key := range required {
				names = append(names, fmt.Sprintf(`"k%d"`, key))
			}
			schema := fmt.Sprintf(`{"properties": {%s}, "required": [%s]}`, properties, strings.Join(names, ","))
			start, _ := feeds(mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{JSONSchema, schema, Options{Order: order, OpenObjects: true}}).Start(), "{")
			outputs, written := []Matcher{start, start, start}, make([][]int, 3)
			for range byLength(40, 150) {
				i := random.IntN(len(outputs))
				last := slices.Max(append([]int{-1}, written[i]...))
				skipsRequired := func(key int) bool {
					ordered := order == DeclaredOrder || order == LooseOrder && slices.Contains(required, key)
					return ordered && slices.ContainsFunc(required, func(r int) bool { return r < key && !slices.Contains(written[i], r) })
				}
				var allowed []int
				for key := range n {
					want := key != forbidden && !slices.Contains(written[i], key) && (order != DeclaredOrder || key > last) && !skipsRequired(key)
					if _, got := feeds(outputs[i], fmt.Sprintf(`"k%d"`, key)); got != want {
						t.Fatalf("order %v, required %v: after %v, key %d is allowed: %v", order, required, written[i], key, got)
					} else if want {
						allowed = append(allowed, key)
					}
				}
				if _, got := feeds(outputs[i], `"free"`); got == skipsRequired(n) {
					t.Fatalf("order %v, required %v: after %v, a free key is allowed: %v", order, required, written[i], got)
				}
				if len(allowed) > 0 {
					key := allowed[random.IntN(min(len(allowed), 6))]
					outputs[i], _ = feeds(outputs[i], fmt.Sprintf(`"k%d":1,`, key))
					written[i] = append(written[i], key)
				}
			}
		}
	}
}

func feeds(m Matcher, text string) (Matcher, bool) {
	ok := m.follow(input{text: text})
	return m, ok
}
