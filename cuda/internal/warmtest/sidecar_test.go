package warmtest

import (
	"errors"
	"strings"
	"testing"

	"logitgate/client"
	"logitgate/cuda"
	"logitgate/cuda/internal/drivertest"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/server/servertest"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

// connect starts a sidecar with the devices of --device auto, and opens a stream to it.
func connect(t *testing.T) (*client.Info, *client.Stream) {
	gpu, err := cuda.Find(0)
	check(t, err)
	running := servertest.Start(server.Config{Device: gpu, HostDevice: sampler.NewCPU()}, grammarcache.Budgets{})
	sidecar, err := client.Dial(t.Context(), running.Address, "")
	check(t, err)
	stream, err := sidecar.Open(t.Context())
	check(t, err)
	t.Cleanup(func() {
		check(t, errors.Join(stream.Close(), sidecar.Close()))
		running.Stop()
		check(t, gpu.Close())
	})
	return sidecar.Info(), stream
}

func TestTheClientRefusesABufferOnAnotherGPU(t *testing.T) {
	info, stream := connect(t)
	logits := drivertest.Allocate(t, make([]byte, 4*info.VocabularySize))
	layout := client.Layout{Rows: 1, Width: info.VocabularySize, Type: client.Float32, GPU: "GPU-00000000-0000-0000-0000-000000000001"}
	_, err := stream.RegisterCUDABuffer(t.Context(), logits.Handle, layout)
	if !errors.Is(err, client.ErrWrongGPU) || !strings.Contains(err.Error(), "--gpu") {
		t.Errorf("got %v", err)
	}
	for _, layout.GPU = range []string{info.GpuUuid, strings.ToUpper(strings.TrimPrefix(info.GpuUuid, "GPU-")), ""} {
		_, err := stream.RegisterCUDABuffer(t.Context(), logits.Handle, layout)
		check(t, err)
	}
}

func TestARowThatFindsNoMemoryCanBeSentAgain(t *testing.T) {
	info, stream := connect(t)
	logits := drivertest.Allocate(t, make([]byte, 4*info.VocabularySize))
	buffer, err := stream.RegisterCUDABuffer(t.Context(), logits.Handle, client.Layout{Rows: 1, Width: info.VocabularySize, Type: client.Float32})
	check(t, err)
	bias := map[int32]float32{}
	for token := range int32(info.VocabularySize) {
		bias[token] = -100
	}
	bias[7] = 0
	sequence := stream.Start(nil, client.Options{Sampling: &client.Sampling{LogitBias: bias}})

	const outOfMemory = 2
	drivertest.PlanFault(t, "cuMemAlloc_v2", 0, outOfMemory)
	results, err := stream.Sample(t.Context(), buffer, sequence)
	check(t, err)
	if refusal, ok := errors.AsType[*client.Error](results[0].Err); !ok || refusal.Code != pb.ErrorCode_ERROR_CODE_DEVICE_MEMORY {
		t.Fatalf("got %+v", results[0])
	}
	results, err = stream.Sample(t.Context(), buffer, sequence)
	check(t, err)
	if tokens := sequence.Tokens(); results[0].Err != nil || len(tokens) != 1 || tokens[0] != 7 {
		t.Errorf("the second try gave %+v, and the tokens %v", results[0], tokens)
	}
}
