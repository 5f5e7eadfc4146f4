package jsonmachine

// A State is a position in a text. It is a comparable value, and a copy goes on by itself.
type State struct {
	frame      *frame     // the innermost
	keys       openKeys   // in a style whose closing tags repeat them
	reading    reading    // in a key or a scalar: the first of its readings
	text       uniqueText // what has been read of it, if it must differ from others
	blanks     int32      // in a gap: how many more may come
	phase      phase
	needsSpace bool    // the space of the spaced style comes next
	point      pointID // in the route of a style
}

// A phase is a position within a frame. All but inKey and inValue are gaps.
type phase uint8

const (
	opened    phase = iota // after [ or {
	beforeKey              // after a comma in an object
	inKey
	afterKey
	beforeValue // at the start, after a colon, or after a comma in an array
	inValue     // in a scalar
	afterValue
)

func (s *State) inGap() bool { return s.phase != inKey && s.phase != inValue }

// InString reports whether the state is within a key or a string that is not one of a list.
func (s *State) InString() bool { return s.reading.inLeaf() && !s.reading.cursor.IsNumber() }

// Depth grows at each open container, and within a key or a scalar.
func (s *State) Depth() int {
	if s.inGap() {
		return 2 * s.frame.depth
	}
	return 2*s.frame.depth + 1
}

// Bytes returns about how much memory the state keeps alive.
func (s *State) Bytes() int64 { return s.frame.kept + int64(s.text.length())*3/2 }

// Anonymous drops the state's unique text, once that cannot become a taken one.
func (s State) Anonymous() State {
	if s.text.tail != "" && !s.text.mayCollide {
		s.text = uniqueText{anonymous: true}
	}
	return s
}
