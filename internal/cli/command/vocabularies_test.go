package command

import (
	"errors"
	"io"
	"strings"
	"testing"

	"logitgate/client"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/server/servertest"
)

// A bareSidecar has no vocabulary until an engine adds one.
type bareSidecar struct {
	*servertest.Sidecar
	t *testing.T
}

func startBare(t *testing.T) bareSidecar {
	s := bareSidecar{servertest.StartBare(server.Config{}), t}
	t.Cleanup(s.Stop)
	return s
}

func (s bareSidecar) add(unused int) *client.Client {
	c, err := client.Dial(s.t.Context(), s.Address, "")
	if err == nil {
		c, err = c.AddVocabulary(s.t.Context(), servertest.Letters(unused))
	}
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

type runner interface {
	run(out, messages io.Writer) error
}

func (s bareSidecar) output(command runner, args string) (string, error) {
	parseFlags(s.t, command, "--address "+s.Address+" "+args)
	var out strings.Builder
	err := command.run(&out, io.Discard)
	return out.String(), err
}

func (s bareSidecar) expect(command runner, args, want string, wantErr error) {
	s.t.Helper()
	if out, err := s.output(command, args); !errors.Is(err, wantErr) || !strings.Contains(out, want) {
		s.t.Errorf("%T %s gives %v, and lacks %q:\n%s", command, args, err, want, out)
	}
}

func TestPinsReachTheVocabulariesThatComeLater(t *testing.T) {
	inFolder(t, map[string]string{"color.json": colorSchema, "bad.json": `{"type": "string", "minLength": 2, "maxLength": 1}`})
	s := startBare(t)
	s.expect(new(Warm), "color.json", "1 of 1 files will be warmed", nil)
	s.expect(new(Warm), "bad.json", "will be warmed", nil)
	s.expect(new(Warm), "--wait --timeout 1s color.json", "FAILED", ErrFindings)
	s.expect(new(PinsList), "", "none yet", nil)

	s.add(0)
	s.add(1)
	awaitThat(t, "both vocabularies", func() bool {
		out, _ := s.output(new(PinsList), "--json")
		return strings.Count(out, `"origin": "warm"`) == 2 && strings.Count(out, `"error"`) == 2
	})
	s.expect(new(PinsRelease), "bad.json", "released bad.json", nil)
	s.expect(new(Warm), "color.json", "1 of 1 files are resident", nil)
	s.expect(new(PinsRelease), "--all", "released color.json", nil)
	s.add(2)
	s.expect(new(PinsList), "", "0 pinned", nil)
}

func TestWarmWaitsForTheFirstVocabulary(t *testing.T) {
	inFolder(t, map[string]string{"color.json": colorSchema})
	s, done := startBare(t), make(chan struct{})
	go func() {
		defer close(done)
		s.expect(new(Warm), "--wait color.json", "1 of 1 files are resident", nil)
	}()
	awaitThat(t, "the pin", func() bool {
		out, _ := s.output(new(PinsList), "")
		return strings.Contains(out, "none yet")
	})
	s.add(0)
	<-done
}

func TestDoctorWithNoVocabularyAndWithSeveral(t *testing.T) {
	inFolder(t, nil)
	s := startBare(t)
	s.expect(new(Doctor), "", "no vocabulary yet", nil)
	s.expect(new(Doctor), "--tokenizer model", "no vocabulary yet: start the engine", ErrFindings)
	s.add(0)
	s.add(1)
	s.expect(new(Doctor), "", "masked logits", nil)
	s.expect(new(Doctor), "--tokenizer model", "another vocabulary", ErrFindings)
	s.expect(new(Doctor), "--engine "+startEngine(t, "", ""), "answered without this sidecar", ErrFindings)

	engine := s.add(2)
	url := startReading(t, "", "", func(r completionRequest) string {
		if _, err := engine.Compile(t.Context(), client.Regex(r.Regex)); err != nil {
			t.Error(err)
		}
		return r.Regex
	})
	s.expect(new(Doctor), "--engine "+url, "answered through this sidecar", nil)
}
