package command

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
)

const (
	// sidecarFlags makes a copy of the test binary run serve with these flags.
	sidecarFlags = "RUN_AS_SIDECAR"

	colorSchema  = `{"enum": ["red", "green"]}`
	ticketSchema = `{"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}, "title": {"type": "string"}}}`
)

func TestAsSidecar(t *testing.T) {
	flags := os.Getenv(sidecarFlags)
	if flags == "" {
		t.Skip("runs as the sidecar of other tests")
	}
	var serve Serve
	parseFlags(t, &serve, "--tokenizer model --device cpu --shared-folder shared "+flags)
	if err := serve.Run(); err != nil {
		t.Fatal(err)
	}
}

func parseFlags(t *testing.T, command any, args string) {
	t.Helper()
	if _, err := kong.Must(command).Parse(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
}

// launchSidecar starts a process in the test's folder, and returns what kills it.
func launchSidecar(t *testing.T, address, flags string) (kill func()) {
	t.Helper()
	self, err := os.Executable()
	process := exec.CommandContext(t.Context(), self, "-test.run=^TestAsSidecar$")
	process.Env = append(os.Environ(), sidecarFlags+"=--listen "+address+" "+flags)
	process.Stdout, process.Stderr = t.Output(), t.Output()
	if err := errors.Join(err, process.Start()); err != nil {
		t.Fatal(err)
	}
	kill = sync.OnceFunc(func() { _, _ = process.Process.Kill(), process.Wait() })
	t.Cleanup(kill)
	return kill
}

// awaitThat allows for a heavily loaded machine.
func awaitThat(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func awaitReady(t *testing.T, address string) {
	t.Helper()
	awaitThat(t, address, func() bool {
		connection, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		if err != nil {
			t.Fatal(err)
		}
		defer connection.Close()
		health, _ := grpc_health_v1.NewHealthClient(connection).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		return health.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
	})
}

// A headless Service is some pods with one port, here on addresses of the loopback.
type headless struct {
	hosts, pods []string
	name        string
}

func newHeadless(t *testing.T, pods int) (s headless) {
	t.Helper()
	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = reserved.Close() })
	_, port, _ := net.SplitHostPort(reserved.Addr().String())
	for i := range pods {
		host := fmt.Sprint("127.0.0.", 2+i)
		s.hosts, s.pods = append(s.hosts, host), append(s.pods, net.JoinHostPort(host, port))
	}
	s.name = "dns:///sidecars.test:" + port
	return s
}

// call runs warm, list or release on the Service.
func (s headless) call(t *testing.T, line string) (out, messages string, err error) {
	t.Helper()
	flags := FleetFlags{lookupHost: func(context.Context, string) ([]string, error) { return s.hosts, nil }}
	verb, args, _ := strings.Cut(line, " ")
	command := map[string]runnable{"warm": &Warm{FleetFlags: flags}, "list": &PinsList{flags}, "release": &PinsRelease{FleetFlags: flags}}[verb]
	parseFlags(t, command, "--address "+s.name+" "+args)
	var stdout, stderr strings.Builder
	err = command.run(&stdout, &stderr)
	return stdout.String(), stderr.String(), err
}

// expect checks a call's outcome, and that its lines begin as given.
func (s headless) expect(t *testing.T, line string, want error, starts ...string) {
	t.Helper()
	out, _, err := s.call(t, line)
	if !errors.Is(err, want) || !slices.EqualFunc(slices.Collect(strings.Lines(out)), starts, strings.HasPrefix) {
		t.Errorf("%s gives %v and\n%s\nwant %v and\n%s", line, err, out, want, strings.Join(starts, "\n"))
	}
}

// resident returns the first grammar of each pin, by pod and name.
func (s headless) resident(t *testing.T) map[string]string {
	t.Helper()
	out, _, _ := s.call(t, "list --json")
	ids := map[string]string{}
	for _, line := range decodeLines[pinLine](t, out) {
		if line.Residence != nil && line.States > 0 && line.ResidentStates == line.States {
			ids[line.Pod+" "+line.Name] = line.GrammarIDs[0]
		}
	}
	return ids
}

func TestWarmThreeSidecarsWithOneDown(t *testing.T) {
	inFolder(t, map[string]string{"s/color.json": colorSchema, "s/more/ticket.yaml": ticketSchema, "s/reply.gbnf": `root ::= "yes" | "no"`})
	service := newHeadless(t, 3)
	var kills []func()
	for _, pod := range service.pods {
		kills = append(kills, launchSidecar(t, pod, ""))
	}
	for _, pod := range service.pods {
		awaitReady(t, pod)
	}
	kills[1]()

	a, b, c := service.pods[0], service.pods[1], service.pods[2]
	const whole = ": 3 of 3 files are resident"
	service.expect(t, "warm s", ErrFindings, a+whole, "FAILED "+b+": out of reach", c+whole)
	if ids := service.resident(t); len(ids) != 6 || ids[a+" more/ticket.yaml"] != ids[c+" more/ticket.yaml"] {
		t.Errorf("the pods hold %v", ids)
	}

	launchSidecar(t, b, "")
	_, progress, err := service.call(t, "warm --wait s")
	if ids := service.resident(t); err != nil || len(ids) != 9 || !strings.Contains(progress, b+": 2 of 3 files done\n") {
		t.Errorf("with the pod back: %v, the pods hold %v, and the progress is\n%s", err, ids, progress)
	}
	service.expect(t, "warm --min-pods 4 s", ErrFindings, a+whole, b+whole, c+whole, "FAILED "+service.name+": the name has 3 of the 4")
}

func TestWarmNamesEachFileThatFails(t *testing.T) {
	inFolder(t, map[string]string{
		"s/color.json": colorSchema, "s/cut.json": `{"type":`, "s/wrong.json": `{"minLength": "x"}`,
		"s/cases.json":        `[{"regex": "a+"}, {"schema": false}]`,
		"windows/color.json":  "\uFEFF\r\n" + colorSchema + "\r\n",
		"windows/colour.yaml": "\uFEFFenum:\r\n\r\n  - red\r\n  - green\r\n",
	})
	service := newHeadless(t, 1)
	pod := service.pods[0]
	launchSidecar(t, pod, "")
	service.expect(t, "warm --wait s", ErrFindings,
		"FAILED cut.json: ", "FAILED wrong.json: ", "FAILED "+pod+": cases.json: case 1: ", pod+": 1 of 4 files are resident")
	clean := service.resident(t)[pod+" color.json"]
	service.expect(t, "warm windows", nil, pod+": 2 of 2")
	if ids := service.resident(t); len(ids) != 2 || ids[pod+" color.json"] != clean || ids[pod+" colour.yaml"] != clean {
		t.Errorf("files from Windows give %v, want %s", ids, clean)
	}

	service.expect(t, "list", nil, pod+": 2 pinned", "  NAME ", "  color.json   warm ", "  colour.yaml  warm ")
	service.expect(t, "release color.json other.json", ErrFindings, pod+": released color.json", "FAILED "+pod+": other.json: nothing is pinned")
	service.expect(t, "release --all", nil, pod+": released colour.yaml")
	service.expect(t, "list", nil, pod+": 0 pinned, in 0.0 MiB")
	for _, wrong := range []string{"release", "release --all a", "warm missing", "warm s windows", "warm --timeout 0s s", "list --address nowhere"} {
		service.expect(t, wrong, ErrUsage)
	}
}

// mountConfigMap writes a version of the files as a kubelet does: in a hidden folder, behind one link that is swapped.
func mountConfigMap(t *testing.T, version string, files map[string]string) {
	t.Helper()
	old, _ := os.ReadDir("config")
	err := os.MkdirAll("config/.."+version, 0o755)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join("config", ".."+version, name), []byte(text), 0o644))
	}
	err = errors.Join(err, os.Symlink(".."+version, "config/..data_tmp"), os.Rename("config/..data_tmp", "config/..data"))
	for name := range files {
		if _, missing := os.Lstat("config/" + name); missing != nil {
			err = errors.Join(err, os.Symlink("..data/"+name, "config/"+name))
		}
	}
	for _, entry := range old {
		if files[entry.Name()] == "" && entry.Name() != "..data" {
			err = errors.Join(err, os.RemoveAll("config/"+entry.Name()))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestServeFollowsAConfigMap(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for the sidecar to look at its folder again")
	}
	inFolder(t, nil)
	mountConfigMap(t, "1", map[string]string{"color.json": colorSchema, "gone.json": ticketSchema, "wrong.json": `{"minLength": "x"}`})
	service := newHeadless(t, 1)
	pod := service.pods[0]
	launchSidecar(t, pod, "--warm config")
	awaitReady(t, pod)
	service.expect(t, "list", ErrFindings, pod+": 2 pinned", "  NAME ", "  color.json  folder ", "  gone.json ", "FAILED "+pod+": wrong.json: ")
	service.expect(t, "release color.json", ErrFindings, "FAILED "+pod+": color.json: the sidecar's --warm folder pins it")
	first := service.resident(t)

	mountConfigMap(t, "2", map[string]string{"color.json": ticketSchema, "new.json": colorSchema})
	awaitThat(t, "the new files", func() bool {
		ids := service.resident(t)
		return len(ids) == 2 && ids[pod+" color.json"] == first[pod+" gone.json"] && ids[pod+" new.json"] == first[pod+" color.json"]
	})
}

func TestWarmShowsNotes(t *testing.T) {
	const slip = `{"properties": {"n": {"type": "integer", "maximun": 9}}}`
	inFolder(t, map[string]string{
		"s/schema.json": slip,
		"s/tag.json":    `{"structural_tag": {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": ` + slip + `}}}`,
		"s/tools.json":  `{"tools": {"format": "hermes", "tools": [{"name": "f", "parameters": ` + slip + `}]}}`,
	})
	service := newHeadless(t, 1)
	launchSidecar(t, service.pods[0], "")
	awaitReady(t, service.pods[0])

	const note = `/properties/n/maximun: unknown keyword "maximun" is ignored; did you mean "maximum"?`
	service.expect(t, "warm s", nil, "schema.json: note: #"+note, "tag.json: note: #/format/json_schema"+note,
		"tools.json: note: #/tools/0/parameters"+note, service.pods[0]+": 3 of 3 files are resident")
	out, _, _ := service.call(t, "warm --json s/schema.json")
	if notes := decodeLines[pinLine](t, out)[0].Notes; len(notes) != 1 || notes[0].Pointer != "/properties/n/maximun" {
		t.Errorf("got %s", out)
	}
}
