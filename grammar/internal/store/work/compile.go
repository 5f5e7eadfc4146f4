package work

// The unit of a compile is larger than that of a step, since compiling allocates. Each place that charges work is
// weighted so that a unit takes at most about 250 ns, and keeps at most BytesPerUnit.
const (
	// BytesPerUnit is the memory that a unit of a compile's work stands for.
	BytesPerUnit = 32

	// slice is how much a compile does between two checks: a few milliseconds at most.
	slice = 1 << 14
	// exprStepsPerUnit converts the steps of package regular, which are that much quicker.
	exprStepsPerUnit = 4
	// optionalWork is the work on optional proofs after which a spec begins no more. One may take about as much.
	optionalWork = 3_000_000
)

// A Compile counts the work of one spec, in all its readers, schemas and passes. It takes work in slices, and asks
// before each whether it may go on. A nil Compile counts nothing.
type Compile struct {
	admit    func(total int64) error
	admitted int64
	left     Budget // of what is admitted

	exprSteps int64
	optional  int64 // what Try has spent
}

// Stopped is what a Compile panics with when a slice is denied. Only the caller that made the Compile recovers it.
type Stopped struct{ Err error }

// NewCompile returns a counter that starts at spent. It calls admit with the total that the next slice will reach.
func NewCompile(spent int64, admit func(total int64) error) *Compile {
	return &Compile{admit: admit, admitted: spent}
}

// Spent returns the work so far. After a panic, that includes the charge that was denied.
func (c *Compile) Spent() int64 {
	if c == nil {
		return 0
	}
	return c.admitted - int64(c.left)
}

// Spend counts n units. It may panic with Stopped, so the caller must hold no lock.
func (c *Compile) Spend(n int) {
	if c == nil {
		return
	}
	c.left -= Budget(n)
	if c.left < 0 {
		c.nextSlice()
	}
}

func (c *Compile) nextSlice() {
	total := c.Spent() + slice
	if err := c.admit(total); err != nil {
		panic(Stopped{err})
	}
	c.admitted = total
	c.left = slice
}

// Try runs a proof that only makes the spec's masks quicker, unless such proofs have had their share of its work.
// It reports whether the proof ran and held.
func (c *Compile) Try(prove func() error) bool {
	if c == nil {
		return prove() == nil
	}
	if c.optional >= optionalWork {
		return false
	}
	before := c.Spent()
	err := prove()
	c.optional += c.Spent() - before
	return err == nil
}

// Hold is Spend for memory that costs little time to get.
func (c *Compile) Hold(bytes int64) { c.Spend(int(bytes / BytesPerUnit)) }

// SpendOnExprs is Spend for the steps of package regular.
func (c *Compile) SpendOnExprs(steps int) {
	before := c.exprSteps
	c.exprSteps += int64(steps)
	c.Spend(int(c.exprSteps/exprStepsPerUnit - before/exprStepsPerUnit))
}
