package warm

import (
	"context"
	"errors"
	"maps"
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
	pin, err := s.warm(ctx, grammarcache.PinKey{Name: request.Name, Origin: grammarcache.Warmed}, specs)
	refusal, refused := errors.AsType[*grammar.Error](err)
	failed, _ := errors.AsType[*grammarcache.SpecError](err)
	switch {
	case err == nil:
		s.preload()
		return &pb.WarmResponse{Pin: s.describe(pin)}, nil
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
	usage := s.grammars.PinUsage()
	response := &pb.ListPinsResponse{Bytes: uint64(usage.Bytes), BudgetBytes: uint64(usage.Budget)}
	for _, pin := range s.grammars.Pins() {
		if err := ctx.Err(); err != nil {
			return nil, status.FromContextError(err).Err()
		}
		response.Pins = append(response.Pins, s.describe(pin))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.failures)) {
		failure := &pb.PinFailure{Name: wire.Text(name), Message: wire.Text(s.failures[name].Error())}
		response.Failures = append(response.Failures, failure)
	}
	return response, nil
}

func (s service) ReleasePins(_ context.Context, request *pb.ReleasePinsRequest) (*pb.ReleasePinsResponse, error) {
	if request.All == (len(request.Names) > 0) {
		return nil, status.Error(codes.InvalidArgument, "give either names or all")
	}
	names := slices.Sorted(slices.Values(request.Names))
	var released []string
	for _, pin := range s.grammars.Pins() {
		_, named := slices.BinarySearch(names, pin.Name)
		chosen := named || request.All
		if !chosen || pin.Origin == grammarcache.Followed { // a folder's pins go only with their files
			continue
		}
		if s.grammars.Release(pin.PinKey) {
			released = append(released, pin.Name)
		}
	}
	s.preload()
	return &pb.ReleasePinsResponse{Released: slices.Compact(released)}, nil
}

// describe looks for the pin's states and masks, so that what it reports is what a step would find.
func (w *Warmer) describe(pin grammarcache.Pin) *pb.Pin {
	message := &pb.Pin{Name: pin.Name, Origin: origins[pin.Origin], GrammarIds: pin.IDs, Bytes: uint64(pin.Bytes)}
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
