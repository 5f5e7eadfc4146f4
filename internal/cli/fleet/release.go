package fleet

import (
	"context"
	"errors"
	"slices"

	pb "logitgate/proto/logitgate/v1"
)

// A Released is what came of releasing one name on one pod.
type Released struct {
	Name string
	Err  error // why the name is not released
}

// List returns what one pod holds.
func List(ctx context.Context, pins pb.PinServiceClient) (*pb.ListPinsResponse, error) {
	return pins.ListPins(ctx, &pb.ListPinsRequest{})
}

// Release releases the named pins of one pod, or all of them. It returns the released names first, and then the others.
func Release(ctx context.Context, pins pb.PinServiceClient, names []string, all bool) ([]Released, error) {
	response, err := pins.ReleasePins(ctx, &pb.ReleasePinsRequest{Names: names, All: all})
	if err != nil {
		return nil, err
	}
	var results []Released
	for _, name := range response.Released {
		results = append(results, Released{Name: name})
	}
	missed := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(response.Released, name) })
	if len(missed) == 0 {
		return results, nil
	}

	// The response does not say why a name was missed, but what is left does.
	left, err := List(ctx, pins)
	if err != nil {
		return nil, err
	}
	for _, name := range missed {
		why := "nothing is pinned under this name"
		if slices.ContainsFunc(left.Pins, func(pin *pb.Pin) bool { return pin.Name == name }) {
			why = "the sidecar's --warm folder pins it; remove the file there"
		}
		results = append(results, Released{Name: name, Err: errors.New(why)})
	}
	return results, nil
}
