package jsonmachine

import (
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/memo"
)

// memos is what a machine has worked out so far.
type memos struct {
	account *memo.Account

	// These can be forgotten and made again, unless they are held.
	masks    memo.Table[State, Allowed]
	frames   memo.Table[string, frame]
	afterKey memo.Table[keyEdge, frame]
	scalars  memo.Table[scalar, scalar]
	tables   memo.Table[string, keyTable]

	// These stay, since frames tell them apart by address. The schema bounds their number.
	freeKeys memo.Table[normal.Text, lexeme]
	choices  memo.Table[choiceKey, choice]
}

func (m *Machine) forget() {
	m.top.forget()
	for f := range m.frames.Clear() {
		f.forget()
	}
	m.masks.Clear()
	m.afterKey.Clear()
	m.scalars.Clear()
	m.tables.Clear()
}
