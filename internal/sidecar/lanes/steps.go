package lanes

import "time"

const (
	// longestPause bounds a job's wait before each slice, so that steps which never end cannot starve it.
	longestPause = 50 * time.Millisecond
	pausePoll    = 500 * time.Microsecond
)

// StepBegins tells the scheduler of a step, until StepEnds is called.
func (s *Scheduler) StepBegins() { s.steps.Add(1) }

// StepEnds follows each StepBegins.
func (s *Scheduler) StepEnds() { s.steps.Add(-1) }

// yieldToSteps waits while steps run, if compiles could take every core. Go has no priorities, so a step would
// otherwise queue behind them for 10 ms at a time.
func (s *Scheduler) yieldToSteps() {
	if !s.fillsCores {
		return
	}
	for waited := time.Duration(0); s.steps.Load() > 0 && waited < longestPause; waited += pausePoll {
		time.Sleep(pausePoll)
	}
}
