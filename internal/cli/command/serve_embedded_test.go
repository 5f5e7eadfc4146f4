package command

import (
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestAnEmbeddedSidecarLeavesTheContainerToItsEngine(t *testing.T) {
	defer func() { containerLimit = memlimit.FromCgroup }()
	for container, want := range map[uint64]int{0: 4096, 1024: 512, 8192: 2048, 1 << 20: 4096} {
		containerLimit = func() (uint64, error) { return container * mebibyte, nil }
		if got := embeddedMiB(); got != want {
			t.Errorf("in %d MiB it takes %d, want %d", container, got, want)
		}
	}
}

func TestTheGatewaySaysHowToReachAnEmbeddedSidecar(t *testing.T) {
	_, err := (&Gateway{Sidecar: "embedded"}).dialSidecar()
	if err == nil || !strings.Contains(err.Error(), "LOGITGATE_LISTEN") {
		t.Errorf("got %v", err)
	}
}
