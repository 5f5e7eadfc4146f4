package client

import (
	"context"

	"google.golang.org/grpc/status"

	"logitgate/internal/transport/access"
	"logitgate/internal/transport/stepchannel"
	pb "logitgate/proto/logitgate/v1"
)

// A stepCall carries a stream's messages, over gRPC or a step channel.
type stepCall interface {
	Send(*pb.StepRequest) error
	Recv() (*pb.StepResponse, error)
}

// openCall takes the fastest transport that the sidecar offers. The call lasts as long as ctx.
func (c *Client) openCall(ctx context.Context, info *Info) (stepCall, error) {
	network, path, _ := access.Split(c.conn.Target())
	if network == "unix" && info.StepChannel {
		// This fails where a proxy holds the socket, and passes on only gRPC.
		conn, err := stepchannel.Dial(ctx, path)
		if err == nil {
			lifetime, cancel := context.WithCancel(c.closed)
			context.AfterFunc(ctx, cancel)
			context.AfterFunc(lifetime, conn.Close)
			return channelCall{lifetime, conn}, nil
		}
	}
	return c.service.Step(ctx)
}

// A channelCall is a step channel in the shape of a Step call.
type channelCall struct {
	lifetime context.Context // ends with the stream or its client
	conn     *stepchannel.Conn
}

func (c channelCall) Send(request *pb.StepRequest) error {
	if c.lifetime.Err() != nil {
		return status.FromContextError(c.lifetime.Err()).Err()
	}
	return c.conn.Send(request)
}

func (c channelCall) Recv() (*pb.StepResponse, error) {
	response := new(pb.StepResponse)
	err := c.conn.Receive(response)
	if err != nil && c.lifetime.Err() != nil {
		return nil, status.FromContextError(c.lifetime.Err()).Err()
	}
	return response, err
}
