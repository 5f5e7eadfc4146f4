package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/client"
	pb "logitgate/proto/logitgate/v1"
)

// maxMessageMiB has room for the longest sequence, and for any schema of the corpus.
const maxMessageMiB = 8

// A hostile is a client that asks for too much, and what it must be told.
type hostile struct {
	name string
	try  func(*attempt) error
	want func(error) bool
}

// list joins n texts, with its index for the # in each.
func list(n int, text, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

// nest puts a text inside n pairs of brackets.
func nest(n int, open, inner, end string) string {
	return strings.Repeat(open, n) + inner + strings.Repeat(end, n)
}

// refused is a client whose spec must be refused as too large.
func refused(name string, spec *client.Spec) hostile {
	return hostile{name, func(a *attempt) error { return a.compile(spec) }, func(err error) bool {
		refusal, ok := errors.AsType[*client.Refusal](err)
		return ok && refusal.Cause == pb.RefusalCause_REFUSAL_CAUSE_TOO_LARGE
	}}
}

func failsWith(code pb.ErrorCode) func(error) bool {
	return func(err error) bool {
		failure, ok := errors.AsType[*client.Error](err)
		return ok && failure.Code == code
	}
}

func exhausted(err error) bool { return status.Code(err) == codes.ResourceExhausted }

func served(err error) bool { return err == nil }

var (
	pastLimit      = failsWith(pb.ErrorCode_ERROR_CODE_RESOURCE_EXHAUSTED)
	pastWorkBudget = failsWith(pb.ErrorCode_ERROR_CODE_WORK_BUDGET)
)

var hostileClients = []hostile{
	refused("deep nesting", client.JSONSchema(nest(100_000, `{"items":`, "{}", "}"))),
	refused("exponential pattern", client.JSONSchema(`{"type": "string", "not": {"pattern": "a.{40}b"}}`)),
	refused("exponential choices",
		client.JSONSchema(`{"allOf": [`+list(40, `{"anyOf": [{"required": ["a#"]}, {"required": ["b#"]}]}`, ",")+`]}`)),
	refused("long regex", client.Regex(strings.Repeat("a", 100_000))),
	refused("unrolled grammar", client.Lark("start: x~900000\nx: \"(\" x? \")\"")),
	refused("many tools",
		client.Tools(`{"format": "hermes", "tools": [`+list(3000, `{"type": "function", "function": {"name": "f#"}}`, ",")+`]}`)),
	{"long message", func(a *attempt) error {
		return a.compile(client.Regex(strings.Repeat("a", maxMessageMiB<<20)))
	}, exhausted},

	{"ambiguous grammar", func(a *attempt) error {
		rules := list(200, "r# ::= root r# root | root root | [a-z]", "\n")
		return a.follow(client.GBNF(fmt.Sprintf("%s\nroot ::= \"%d\" | %s", rules, a.serial, list(200, "r#", " | "))), "abcdefgh")
	}, pastWorkBudget},
	{"deep output", func(a *attempt) error {
		return a.follow(client.JSONSchema(`{"items": {"$ref": "#"}}`), strings.Repeat("[", 10_000))
	}, served},
	{"large enum", func(a *attempt) error {
		return a.follow(client.JSONSchema(`{"enum": [`+list(5000, fmt.Sprintf(`"%d.#"`, a.serial), ",")+`]}`), `"`)
	}, served},
	{"long sequence", func(a *attempt) error {
		return a.masks(a.start(nil, make([]int32, a.limits.MaxSequenceTokens+1)))
	}, pastLimit},
	{"large batch", func(a *attempt) error {
		sequence := a.start(nil, nil)
		sequence.Draft(make([]int32, a.limits.MaxBatch)...)
		return a.masks(sequence)
	}, pastLimit},
	{"many buffers", func(a *attempt) (err error) {
		for i := uint32(0); i <= a.limits.MaxBuffers && err == nil; i++ {
			_, err = newLogits(a.ctx, a.stream, 1, a.model.Size(), false)
		}
		return err
	}, pastLimit},
	{"NaN logits", func(a *attempt) error {
		l, err := newLogits(a.ctx, a.stream, 1, a.model.Size(), false)
		if err != nil {
			return err
		}
		copy(l.rows[0], slices.Repeat([]uint16{0xFFFF}, a.model.Size()))
		return firstError(a.stream.Sample(a.ctx, l.Buffer, a.start(nil, nil)))
	}, failsWith(pb.ErrorCode_ERROR_CODE_BAD_LOGITS)},
}

// beHostile makes the attempts with the numbers from first up to end, each on a connection of its own.
func (s *soak) beHostile(ctx context.Context, first, end int) error {
	for serial := first; serial < end; serial++ {
		h := hostileClients[serial%len(hostileClients)]
		a := &attempt{ctx: ctx, model: s.model, serial: serial}
		if err := a.run(s.sidecar.address(), h.try); !h.want(err) {
			return fmt.Errorf("%w to the hostile client with %s: %.500v", errWrong, h.name, err)
		}
		s.tally.hostile.Add(1)
	}
	return nil
}

// An attempt is one hostile client's connection.
type attempt struct {
	ctx    context.Context
	model  *model
	serial int // sets its spec apart from those that the sidecar has cached
	client *client.Client
	stream *client.Stream
	limits *pb.Limits
}

func (a *attempt) run(address string, try func(*attempt) error) (err error) {
	a.client, err = client.Dial(a.ctx, address, "")
	if err != nil {
		return err
	}
	defer a.client.Close()
	a.stream, err = a.client.Open(a.ctx)
	if err != nil {
		return err
	}
	defer a.stream.Close()
	a.limits = a.client.Info().Limits
	return try(a)
}

func (a *attempt) compile(spec *client.Spec) error {
	_, err := a.client.Compile(a.ctx, spec)
	return err
}

func (a *attempt) start(grammar *client.Grammar, tokens []int32) *client.Sequence {
	sequence := a.stream.Start(grammar, client.Options{})
	sequence.Append(tokens...)
	return sequence
}

// follow asks for the mask that follows a text.
func (a *attempt) follow(spec *client.Spec, text string) error {
	grammar, compileErr := a.client.Compile(a.ctx, spec)
	tokens, encodeErr := a.model.Encode(text)
	if err := errors.Join(compileErr, encodeErr); err != nil {
		return err
	}
	return a.masks(a.start(grammar, tokens))
}

func (a *attempt) masks(sequence *client.Sequence) error {
	return firstError(a.stream.Masks(a.ctx, sequence))
}

func firstError(results []client.Result, err error) error {
	if err != nil {
		return err
	}
	return results[0].Err
}
