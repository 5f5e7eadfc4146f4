package warm

import (
	"errors"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

// smallDevice keeps so many masks.
type smallDevice struct {
	sampler.Device
	room int
	kept map[mask.ID]bool
}

func (d *smallDevice) Preload(masks iter.Seq[*mask.Mask], _ int) error {
	d.kept = map[mask.ID]bool{}
	for m := range masks {
		if d.kept[m.ID()] = true; len(d.kept) == d.room {
			break
		}
	}
	return nil
}

func (d *smallDevice) Preloaded(masks []*mask.Mask) int {
	return len(slices.DeleteFunc(slices.Clone(masks), func(m *mask.Mask) bool { return !d.kept[m.ID()] }))
}

// A followed folder holds regular expressions, and is missing while its files are nil.
type followed struct {
	*Warmer
	mu    sync.Mutex
	files map[string]string
}

// follow runs a test on a fake clock.
func follow(t *testing.T, pinBytes int64, device sampler.Device, files map[string]string, test func(*testing.T, *followed)) {
	v := testvocab.Small()
	synctest.Test(t, func(t *testing.T) {
		cache, err := grammarcache.New(grammar.NewCompiler(v, 0), grammarcache.Budgets{Pins: pinBytes})
		if err != nil {
			t.Fatal(err)
		}
		defer cache.Close()
		f := &followed{files: files}
		f.Warmer = New(Config{Device: device, Folder: func() Folder {
			return Folder{List: f.list, Read: f.read, Parse: parseRegex, Interval: time.Second}
		}})
		warmed, stop := f.Keep(t.Context(), "small", cache)
		defer stop()
		<-warmed
		test(t, f)
	})
}

func parseRegex(_, text string) ([]grammar.Spec, error) {
	return []grammar.Spec{{Kind: grammar.Regex, Text: text}}, nil
}

func (f *followed) list() ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.files == nil {
		return nil, errors.New("no such folder")
	}
	return slices.Collect(maps.Keys(f.files)), nil
}

func (f *followed) read(name string) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.files[name], nil
}

func (f *followed) change(files map[string]string) {
	f.mu.Lock()
	f.files = files
	f.mu.Unlock()
	time.Sleep(3 * time.Second)
	synctest.Wait()
}

func (f *followed) expect(t *testing.T, pinned, failed []string) []*pb.Pin {
	t.Helper()
	list, err := service{Warmer: f.Warmer}.ListPins(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	var pins, failures []string
	for _, pin := range list.Pins {
		pins = append(pins, pin.Name)
	}
	for _, failure := range list.Failures {
		failures = append(failures, failure.Name)
	}
	if !slices.Equal(pins, pinned) || !slices.Equal(failures, failed) || f.Failures() != len(failed) {
		t.Fatalf("%v are pinned and %v have failed, want %v and %v", pins, failures, pinned, failed)
	}
	return list.Pins
}

func TestPinsOutlastABrokenFileAndALostFolder(t *testing.T) {
	follow(t, 0, nil, map[string]string{"a": "yes", "b": "("}, func(t *testing.T, f *followed) {
		first := f.expect(t, []string{"a"}, []string{"b"})[0].GrammarIds
		f.change(map[string]string{"a": "(", "b": "no"})
		if now := f.expect(t, []string{"a", "b"}, []string{"a"})[0].GrammarIds; !slices.Equal(now, first) {
			t.Error("a broken file lost its earlier pin")
		}
		f.change(nil)
		f.expect(t, []string{"a", "b"}, []string{".", "a"})
		f.change(map[string]string{"b": "no"})
		f.expect(t, []string{"b"}, nil)
	})
}

func TestAFileIsTriedAgainOnceThereIsRoom(t *testing.T) {
	files := map[string]string{}
	for _, name := range "abcdefghijklmnopqrstuvwxyz" {
		files[string(name)] = string(name) + "{200}"
	}
	follow(t, 256<<10, nil, files, func(t *testing.T, f *followed) {
		if err := f.allTargets()[0].failed()[pinOf("z")]; !errors.Is(err, grammarcache.ErrPinBudget) {
			t.Fatalf("the last file gives %v", err)
		}
		f.change(map[string]string{"z": files["z"]})
		f.expect(t, []string{"z"}, nil)
	})
}

func TestGrammarsShareASmallDevice(t *testing.T) {
	device := &smallDevice{room: 4}
	follow(t, 0, device, map[string]string{"a": "abcdefgh", "b": "12345678"}, func(t *testing.T, f *followed) {
		for _, pin := range f.expect(t, []string{"a", "b"}, nil) {
			if pin.DeviceMasks != 2 {
				t.Errorf("%s has %d of its %d masks on the device, want 2", pin.Name, pin.DeviceMasks, pin.Masks)
			}
		}
		if f.change(map[string]string{}); len(device.kept) != 0 {
			t.Errorf("the device keeps %d masks of no pin", len(device.kept))
		}
	})
}

func TestALoggedCauseQuotesNothing(t *testing.T) {
	_, refusal := grammar.Parse(grammar.Spec{Kind: grammar.Regex, Text: "(secret"})
	_, syntax := jsonvalue.ParseJSONOrYAML("a: !secret b")
	for want, err := range map[string]error{
		"malformed":             InCase(1, 2, refusal),
		"neither JSON nor YAML": syntax,
		"permission denied":     &fs.PathError{Op: "open", Path: "secret", Err: fs.ErrPermission},
		"no usable spec":        errors.New("unknown option secret"),
	} {
		if got := causeOf(err); got != want {
			t.Errorf("%v is logged as %q, want %q", err, got, want)
		}
	}
}
