package format

// Dates, times and durations follow RFC 3339.
const (
	monthAndDay = `((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`
	fourfold    = `(0[48]|[2468][048]|[13579][26])`
	leapDay     = `(\d\d` + fourfold + `|` + fourfold + `00)-02-29`

	// Many date libraries have no year 0.
	date    = `(([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])-` + monthAndDay + `|` + leapDay + `)`
	anyDate = `(\d{4}-` + monthAndDay + `|` + leapDay + `|0000-02-29)`

	hourAndMinute = `([01]\d|2[0-3]):[0-5]\d`
	fraction      = `(\.\d+)?`
	offset        = `([Zz]|[+-]` + hourAndMinute + `)`

	// A leap second in every other zone would take a state for each minute of the day.
	clock    = `(` + hourAndMinute + `:[0-5]\d` + fraction + offset + `|23:59:60` + fraction + `([Zz]|[+-]00:00))`
	anyClock = hourAndMinute + `:([0-5]\d|60)` + fraction + offset

	// The RFC skips no unit between two others, though many validators allow it, and its letters have either case.
	durationTime = `T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)`
	duration     = `P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)(` + durationTime + `)?|` + durationTime + `|\d+W)`
	anyDuration  = `[Pp]([Tt]?\d+[YMWDHSymwdhs])+`
)
