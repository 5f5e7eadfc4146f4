package command

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"logitgate/internal/cli/display"
	"logitgate/internal/cli/explain"
	"logitgate/internal/cli/input"
	"logitgate/internal/transport/access"
	"logitgate/internal/transport/embedded"
	pb "logitgate/proto/logitgate/v1"
)

// Explain shows where a grammar overruled the model.
type Explain struct {
	File      string        `arg:"" optional:"" help:"Receipts as JSON. Without it, or as -, standard input."`
	RequestID string        `name:"request-id" placeholder:"ID" help:"Fetch this request's receipts from the sidecar at --address."`
	Address   string        `placeholder:"ADDRESS" help:"The sidecar's unix:///PATH or HOST:PORT, or embedded."`
	HTML      bool          `name:"html" help:"Print one self-contained HTML page."`
	Timeout   time.Duration `default:"30s" env:"LOGITGATE_COMMAND_TIMEOUT" help:"How long the sidecar may take."`

	Access access.ClientFlags `embed:"" group:"Access over TCP"`
}

// Run runs the command.
func (e *Explain) Run() error { return e.run(os.Stdin, os.Stdout) }

func (e *Explain) run(in *os.File, out io.Writer) error {
	receipts, err := e.receipts(in)
	if err != nil {
		return err
	}
	if e.HTML {
		return explain.WritePage(out, receipts)
	}
	return explain.WriteText(out, receipts, takesColour(out))
}

func (e *Explain) receipts(in *os.File) (_ []*pb.Receipt, err error) {
	switch {
	case e.RequestID != "" && e.File != "", e.RequestID == "" && e.File == "" && isTerminal(in):
		return nil, fmt.Errorf("%w: give either a file or --request-id", ErrUsage)
	case e.RequestID != "":
		return e.fetch()
	case cmp.Or(e.File, "-") != "-":
		in, err = os.Open(e.File)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUsage, err)
		}
		defer in.Close()
	}
	text, err := input.ReadAll(in)
	if err != nil {
		return nil, err
	}
	return explain.Parse(text)
}

func (e *Explain) fetch() ([]*pb.Receipt, error) {
	if e.Address == "" {
		return nil, fmt.Errorf("%w: --request-id needs the sidecar's --address", ErrUsage)
	}
	if err := embedded.Resolve(&e.Address); err != nil {
		return nil, err
	}
	if _, _, err := access.Split(e.Address); err != nil {
		return nil, fmt.Errorf("%w: --address: %w", ErrUsage, err)
	}
	options, err := e.Access.DialOptions()
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient(e.Address, options...)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), e.Timeout)
	defer cancel()
	response, err := pb.NewReceiptServiceClient(conn).GetReceipts(ctx,
		&pb.GetReceiptsRequest{RequestId: e.RequestID}, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err != nil {
		return nil, fmt.Errorf("%s: %s", e.Address, display.Printable(status.Convert(err).Message()))
	}
	return response.Receipts, nil
}
