package memo_test

import (
	"fmt"

	"logitgate/grammar/internal/store/memo"
)

// A held entry stays when its table is emptied, and is counted apart from the budget until it is released.
func Example() {
	pool := memo.NewPool(1000)
	var table memo.Table[string, int]
	account := pool.Open(func() { table.Clear() })
	report := func() {
		used, _ := pool.Usage()
		fmt.Println(table.Find("held") != nil, table.Find("other") != nil, used, pool.Held())
	}

	hold := pool.NewHold()
	table.Hold(hold, account, "held", new(1), 36)
	table.Keep(account, "other", new(2), 136)
	report()
	account.Charge(900) // past the budget
	report()
	hold.Release()
	report()
	// Output:
	// true true 200 100
	// true false 0 100
	// false false 0 0
}

// What several holds share is counted once, and until the last of them is released.
func ExampleHold_Share() {
	pool := memo.NewPool(1000)
	first, second := pool.NewHold(), pool.NewHold()
	thing := new([5000]byte)
	first.Share(thing, len(thing))
	second.Share(thing, len(thing))
	fmt.Println(pool.Held() / 1000)
	first.Release()
	fmt.Println(pool.Held() / 1000)
	second.Release()
	fmt.Println(pool.Held())
	// Output:
	// 5
	// 5
	// 0
}
