package allowance

import (
	"sync"
	"syscall"
	"time"
)

// A Clock tells how much processor time a request gets while it works. Go keeps no such figure for a goroutine, so the
// process's time is divided among the requests that work at that moment. The clock thus runs slower on a busy machine,
// where a wall clock would fail requests that cost little. The zero value is ready, and is safe for concurrent use.
type Clock struct {
	mu      sync.Mutex
	working int
	now     time.Duration

	// At the last reading.
	wall      time.Time
	processor time.Duration
}

// read returns the time, and then changes the number of requests that work.
func (c *Clock) read(change int) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.advance(time.Now(), processorTime(), change)
}

func (c *Clock) advance(wall time.Time, processor time.Duration, change int) time.Duration {
	if c.working > 0 {
		share := (processor - c.processor) / time.Duration(c.working)
		c.now += min(share, wall.Sub(c.wall)) // a request has one core at most
	}
	c.working += change
	c.wall = wall
	c.processor = processor
	return c.now
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// leastAlarm keeps an alarm from spinning while its request gets no processor.
const leastAlarm = 10 * time.Millisecond

// A timer counts down on a clock while it runs, and calls expire when it reaches zero.
type timer struct {
	clock  *Clock
	expire func()

	mu    sync.Mutex
	left  time.Duration
	read  time.Duration // the clock's time when left was last lowered
	alarm *time.Timer   // nil while the timer is stopped
}

func (t *timer) start() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.read = t.clock.read(+1)
	t.alarm = time.AfterFunc(t.left, t.ring)
	if t.left <= 0 {
		t.expire() // short work would otherwise be over before the alarm
	}
}

func (t *timer) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.alarm.Stop()
	t.alarm = nil
	t.countDown(-1)
}

// ring is called at the earliest time at which nothing could be left.
func (t *timer) ring() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.alarm == nil {
		return
	}
	t.countDown(0)
	if t.left <= 0 {
		t.expire()
		return
	}
	t.alarm.Reset(max(t.left, leastAlarm))
}

func (t *timer) countDown(change int) {
	now := t.clock.read(change)
	t.left -= now - t.read
	t.read = now
}
