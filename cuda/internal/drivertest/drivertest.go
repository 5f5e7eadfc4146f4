// Package drivertest gives tests a CUDA driver, and a second process that owns GPU memory as an engine would.
package drivertest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebitengine/purego"
)

// driverVariable names the driver library to test on. Unset, the emulated one is built from its sources.
const driverVariable = "LOGITGATE_TEST_DRIVER"

var library uintptr

// Main is a TestMain. It loads the driver, and runs the tests beside an owner process.
func Main(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	path := os.Getenv(driverVariable)
	if path == "" {
		path, err = buildEmulator()
		if err != nil {
			return err
		}
	}
	// The binding asks for libcuda.so.1, and gets the library that is already loaded under that name.
	library, err = purego.Dlopen(path, purego.RTLD_NOW)
	if err != nil {
		return err
	}
	if os.Getenv(ownerVariable) != "" {
		return serveOwner()
	}
	stop, err := startOwner(path)
	if err != nil {
		return err
	}
	m.Run()
	return stop()
}

// buildEmulator keeps its result in the user's cache. Reading the sources also tells `go test` to watch them.
func buildEmulator() (string, error) {
	listed, err := exec.Command("go", "list", "-f", "{{.Dir}}", "logitgate/cuda").Output()
	if err != nil {
		return "", fmt.Errorf("finding the emulated driver's sources: %w", err)
	}
	root := strings.TrimSpace(string(listed))
	digest := sha256.New()
	for _, folder := range []string{"emulator", "kernels"} {
		entries, err := os.ReadDir(filepath.Join(root, folder))
		if err != nil {
			return "", err
		}
		for _, entry := range entries {
			source, err := os.ReadFile(filepath.Join(root, folder, entry.Name()))
			if err != nil {
				return "", err
			}
			digest.Write(source)
		}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "logitgate", fmt.Sprintf("emulator-%.8x", digest.Sum(nil)), "libcuda.so.1")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if output, err := exec.Command(filepath.Join(root, "emulator", "build.sh"), filepath.Dir(path)).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the emulated driver, which needs a C++ compiler: %w\n%s", err, output)
	}
	return path, nil
}

// hook binds one of the emulator's own functions, or skips the test on a real driver.
func hook(t testing.TB, function any, name string) {
	t.Helper()
	address, err := purego.Dlsym(library, name)
	if err != nil {
		t.Skip("needs the emulated driver")
	}
	purego.RegisterFunc(function, address)
}

// PlanFault makes a driver function fail once with the given CUresult, after some more good calls.
// A result from 700 up breaks the context, as on a GPU.
func PlanFault(t testing.TB, function string, goodCalls, result int) {
	t.Helper()
	var plan func(string) int32
	hook(t, &plan, "emulatorPlanFault")
	if plan(fmt.Sprintf("%s:%d:%d", function, goodCalls, result)) != 0 {
		t.Fatalf("the emulator refused a fault in %s", function)
	}
	t.Cleanup(func() { plan("nothing:0:0") })
}

// Calls returns how often this process has called a driver function.
func Calls(t testing.TB, function string) int {
	t.Helper()
	var countCalls func(string, *int64) int32
	hook(t, &countCalls, "emulatorCountCalls")
	count := new(int64)
	countCalls(function, count)
	return int(*count)
}
