package warm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/transport/wire"
	pb "logitgate/proto/logitgate/v1"
)

var origins = map[grammarcache.Origin]pb.PinOrigin{
	grammarcache.Compiled: pb.PinOrigin_PIN_ORIGIN_COMPILE,
	grammarcache.Warmed:   pb.PinOrigin_PIN_ORIGIN_WARM,
	grammarcache.Followed: pb.PinOrigin_PIN_ORIGIN_FOLDER,
}

type service struct {
	pb.UnimplementedPinServiceServer
	*Warmer
}

// Register adds PinService to a server.
func (w *Warmer) Register(server grpc.ServiceRegistrar) {
	pb.RegisterPinServiceServer(server, service{Warmer: w})
}

func (s service) Warm(ctx context.Context, request *pb.WarmRequest) (*pb.WarmResponse, error) {
	if err := CheckPin(request.Name, len(request.Specs)); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	specs := make([]grammar.Spec, len(request.Specs))
	for i, spec := range request.Specs {
		var err error
		specs[i], err = wire.DecodeSpec(spec)
		if err != nil {
			return nil, err
		}
	}
	pin, err := s.request(ctx, request.Name, specs)
	refusal, refused := errors.AsType[*grammar.Error](err)
	failed, _ := errors.AsType[*grammarcache.SpecError](err)
	switch {
	case err == nil:
		return &pb.WarmResponse{Pin: pin}, nil
	case refused:
		return &pb.WarmResponse{Refusal: wire.EncodeRefusal(refusal), RefusedSpec: uint32(failed.Index)}, nil
	case errors.Is(err, grammarcache.ErrPinBudget):
		return nil, status.Error(codes.ResourceExhausted, err.Error()+"; release some, or raise --pins-mib")
	case isOverload(err):
		return nil, err // the server counts it, and gives it its status
	case ctx.Err() != nil:
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	return nil, status.Error(codes.Internal, err.Error())
}

func (s service) ListPins(ctx context.Context, _ *pb.ListPinsRequest) (*pb.ListPinsResponse, error) {
	response := &pb.ListPinsResponse{BudgetBytes: uint64(s.budget)}
	targets := s.allTargets()
	if len(targets) == 0 {
		for _, name := range s.requestedNames() {
			response.Pins = append(response.Pins, waitingPin(name))
		}
	}
	for _, t := range targets {
		response.Bytes += uint64(t.grammars.PinUsage().Bytes)
		for _, pin := range t.grammars.Pins() {
			if err := ctx.Err(); err != nil {
				return nil, status.FromContextError(err).Err()
			}
			response.Pins = append(response.Pins, s.describe(t, pin))
		}
		for key, err := range t.failed() {
			failure := &pb.PinFailure{Name: wire.Text(key.Name), Vocabulary: t.name, Message: wire.Text(err.Error())}
			response.Failures = append(response.Failures, failure)
		}
	}
	slices.SortStableFunc(response.Pins, func(a, b *pb.Pin) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(response.Failures, func(a, b *pb.PinFailure) int { return cmp.Compare(a.Name, b.Name) })
	return response, nil
}

func (s service) ReleasePins(ctx context.Context, request *pb.ReleasePinsRequest) (*pb.ReleasePinsResponse, error) {
	if request.All == (len(request.Names) > 0) {
		return nil, status.Error(codes.InvalidArgument, "give either names or all")
	}
	names := slices.Sorted(slices.Values(request.Names))
	released, err := s.release(ctx, func(name string) bool {
		_, named := slices.BinarySearch(names, name)
		return named || request.All
	})
	if err != nil {
		return nil, status.FromContextError(err).Err()
	}
	return &pb.ReleasePinsResponse{Released: released}, nil
}

// describe looks for the pin's states and masks, so that what it reports is what a step would find.
func (w *Warmer) describe(t *target, pin grammarcache.Pin) *pb.Pin {
	message := &pb.Pin{
		Name: pin.Name, Vocabulary: t.name, Origin: origins[pin.Origin], GrammarIds: pin.IDs, Bytes: uint64(pin.Bytes),
	}
	for _, warmth := range pin.Warmth {
		message.States += uint32(warmth.States())
		message.ResidentStates += uint32(warmth.Resident())
		message.Masks += uint32(len(warmth.Masks()))
		message.Partial = message.Partial || warmth.Partial()
		if w.device != nil {
			message.DeviceMasks += uint32(w.device.Preloaded(warmth.Masks()))
		}
	}
	return message
}
