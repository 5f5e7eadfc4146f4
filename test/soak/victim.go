package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"logitgate/client"
)

// A victim is a client process that is there to be killed. It writes one of these before each step,
// and the other after it.
const (
	stepBegins = '>'
	stepEnds   = '<'
)

// victimSteps is how many kinds of step a victim takes in turn.
const victimSteps = 5

// killAClient starts a client process, and kills it while it holds sequences, slots and both kinds of buffer.
func (s *soak) killAClient(ctx context.Context, period int) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	victim := exec.CommandContext(ctx, self, "--victim", s.sidecar.address())
	victim.Stderr = os.Stderr
	pipe, err := victim.StdoutPipe()
	if err != nil {
		return err
	}
	if err := victim.Start(); err != nil {
		return err
	}

	// It gets through each of its kinds of step, and then the period chooses the one that it dies in.
	marks := bufio.NewReader(pipe)
	for range victimSteps + 1 + period%victimSteps {
		_, _ = marks.ReadBytes(stepBegins) // if it has ended, Wait tells why
	}
	time.Sleep(time.Duration(period%5) * 200 * time.Microsecond) // so that kills land early and late in a step
	_ = victim.Process.Kill()
	rest, _ := io.ReadAll(marks)
	err = victim.Wait()
	if victim.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		return fmt.Errorf("a client ended before it was killed: %v", err)
	}
	s.tally.clientsKilled.Add(1)
	if len(rest) == 0 || rest[len(rest)-1] == stepBegins {
		s.tally.killedInAStep.Add(1)
	}
	return nil
}

// stepUntilKilled is the body of a victim's process.
func stepUntilKilled(ctx context.Context, address string) error {
	c, err := client.Dial(ctx, address, "")
	if err != nil {
		return err
	}
	// It is pinned, since the engines' specs would soon evict it.
	endless, compileErr := c.Pin(ctx, client.JSONSchema(`{"type": "string", "minLength": 1000000}`))
	stream, openErr := c.Open(ctx)
	if err := errors.Join(compileErr, openErr); err != nil {
		return err
	}
	width := int(c.Info().VocabularySize)
	shared, sharedErr := newLogits(ctx, stream, 32, width, false)
	gpu, gpuErr := newLogits(ctx, stream, 2, width, true)
	if err := errors.Join(sharedErr, gpuErr); err != nil {
		return err
	}
	var sequences []*client.Sequence
	for range shared.rows {
		sequences = append(sequences, stream.Start(endless, client.Options{}))
	}

	masksOnly := func(ctx context.Context, _ *client.Buffer, sequences ...*client.Sequence) ([]client.Result, error) {
		return stream.Masks(ctx, sequences...)
	}
	steps := [victimSteps]struct {
		call func(context.Context, *client.Buffer, ...*client.Sequence) ([]client.Result, error)
		on   *logits
	}{{masksOnly, shared}, {stream.Sample, shared}, {stream.Mask, shared}, {stream.Sample, gpu}, {stream.Mask, gpu}}
	for i := 0; ; i++ {
		step := steps[i%len(steps)]
		for _, row := range step.on.rows {
			clear(row)
		}
		fmt.Printf("%c", stepBegins)
		err := firstError(step.call(ctx, step.on.Buffer, sequences[:len(step.on.rows)]...))
		fmt.Printf("%c", stepEnds)
		if err != nil {
			return err
		}
	}
}
