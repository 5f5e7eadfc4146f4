package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/grammar"
	"logitgate/internal/sidecar/warm"
	"logitgate/internal/transport/wire"
	pb "logitgate/proto/logitgate/v1"
)

// NewRequest returns the request that pins specs under a name, or the reason why every pod would refuse it.
func NewRequest(name string, specs []grammar.Spec) (*pb.WarmRequest, error) {
	if err := warm.CheckPin(name, len(specs)); err != nil {
		return nil, err
	}
	request := &pb.WarmRequest{Name: name}
	for i, spec := range specs {
		message, err := wire.EncodeSpec(spec)
		if err != nil {
			return nil, warm.InCase(i, len(specs), err)
		}
		request.Specs = append(request.Specs, message)
	}
	return request, nil
}

// Waits reports whether a pin is only remembered, since the sidecar has no vocabulary yet.
func Waits(pin *pb.Pin) bool { return pin != nil && len(pin.GrammarIds) == 0 }

// An Outcome is what one pod holds of one request: a pin, or the reason why it has none.
type Outcome struct {
	Pin *pb.Pin
	Err error
}

// Push makes the requests of one pod, and reports how many are done after each. It then reads back what the pod
// holds. If the fleet waits, it does so for the pod's first vocabulary too. Its own error is one that every further
// call would have too.
func (f *Fleet) Push(
	ctx context.Context, pins pb.PinServiceClient, requests []*pb.WarmRequest, progress func(done int),
) ([]Outcome, error) {
	for {
		outcomes, err := push(ctx, pins, requests, progress)
		if !f.Wait || !slices.ContainsFunc(outcomes, func(o Outcome) bool { return Waits(o.Pin) }) {
			return outcomes, err
		}
		if err := awaitVocabulary(ctx, pins); err != nil {
			return nil, err
		}
	}
}

func awaitVocabulary(ctx context.Context, pins pb.PinServiceClient) error {
	for pause(ctx) {
		list, err := List(ctx, pins)
		if status.Code(err) == codes.DeadlineExceeded {
			break
		}
		if err != nil || !slices.ContainsFunc(list.Pins, Waits) {
			return err
		}
	}
	return errors.New("--timeout has passed, and no engine has given the sidecar a vocabulary")
}

func push(ctx context.Context, pins pb.PinServiceClient, requests []*pb.WarmRequest, progress func(done int)) ([]Outcome, error) {
	outcomes := make([]Outcome, len(requests))
	for i, request := range requests {
		response, err := pins.Warm(ctx, request)
		switch code := status.Code(err); {
		case code == codes.ResourceExhausted || code == codes.InvalidArgument || code == codes.Internal:
			outcomes[i].Err = explain(err) // the fault of this request alone
		case err != nil:
			return nil, err
		case response.Refusal != nil:
			outcomes[i].Err = warm.InCase(int(response.RefusedSpec), len(request.Specs), wire.DecodeRefusal(response.Refusal))
		default:
			outcomes[i].Pin = response.Pin
		}
		progress(i + 1)
	}

	// A later request may have evicted an earlier one's masks, so only the final list tells what is resident.
	list, err := List(ctx, pins)
	if err != nil {
		return nil, err
	}
	held := map[string][]*pb.Pin{} // one for each vocabulary
	for _, pin := range list.Pins {
		if pin.Origin == pb.PinOrigin_PIN_ORIGIN_WARM {
			held[pin.Name] = append(held[pin.Name], pin)
		}
	}
	for i, made := range outcomes {
		if made.Err == nil && !Waits(made.Pin) {
			outcomes[i] = confirm(made.Pin, held[requests[i].Name])
		}
	}
	return outcomes, nil
}

// confirm compares the pin that a request made with those that the pod holds under its name.
func confirm(made *pb.Pin, held []*pb.Pin) Outcome {
	replaced := func(pin *pb.Pin) bool { return !slices.Equal(pin.GrammarIds, made.GetGrammarIds()) }
	if len(held) == 0 || slices.ContainsFunc(held, replaced) {
		return Outcome{Err: errors.New("it was pinned, but has been released or replaced since, or the sidecar has restarted")}
	}
	for _, pin := range held {
		if pin.ResidentStates < pin.States {
			err := fmt.Errorf("only %d of its %d states are resident; raise the sidecar's --masks-mib", pin.ResidentStates, pin.States)
			return Outcome{Pin: pin, Err: err}
		}
	}
	return Outcome{Pin: held[0]}
}
