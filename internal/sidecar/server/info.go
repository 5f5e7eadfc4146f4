package server

import (
	"context"
	"errors"
	"strings"

	"logitgate/internal/sidecar/vocabularies"
	"logitgate/internal/transport/access"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

func (s *service) Info(ctx context.Context, request *pb.InfoRequest) (*pb.InfoResponse, error) {
	info := s.describe(access.Local(ctx))
	served, err := s.Vocabularies.Use(request.Vocabulary)
	if errors.Is(err, vocabularies.ErrNoDefault) {
		return info, nil
	}
	if err != nil {
		return nil, vocabularyStatus(err)
	}
	defer s.Vocabularies.Release(served)
	v := served.Vocabulary
	info.VocabularyFingerprint = v.Fingerprint()
	info.TextFingerprint = v.TextFingerprint()
	info.VocabularySize = uint32(v.Size())
	info.MaxLogitsWidth = uint32(v.MaxLogitsWidth())
	info.StopTokens = v.Stops()
	info.ControlTokens = v.Controls()
	info.DropsLeadingSpace = v.DropsLeadingSpace()
	info.IsOwn = served.Name == vocabularies.OwnName
	info.Warming = served.Warming()
	return info, nil
}

// describe returns what Info says whichever vocabulary is meant.
func (s *service) describe(local bool) *pb.InfoResponse {
	var devices []string
	for _, device := range []sampler.Device{s.Device, s.HostDevice} {
		if device != nil {
			kind, _, _ := strings.Cut(device.Name(), " ")
			devices = append(devices, kind)
		}
	}
	var uuid string
	if gpu, ok := s.Device.(sampler.GPU); ok {
		uuid = gpu.UUID()
	}
	return &pb.InfoResponse{
		Version:      s.Version,
		Vocabularies: s.Vocabularies.Names(),
		Device:       devices[0],
		Devices:      devices,
		GpuUuid:      uuid,
		SharedFolder: s.SharedFolder.Name(),
		Limits:       s.Limits.Encode(),
		Remote:       !local,
		StepChannel:  local && !s.NoStepChannel,
	}
}
