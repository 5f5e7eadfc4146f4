package server

import (
	"context"
	"net"

	"logitgate/internal/transport/stepchannel"
	pb "logitgate/proto/logitgate/v1"
)

// share lets a Unix socket serve step channels too, and returns what gRPC should listen to.
func (s *service) share(listener net.Listener) net.Listener {
	socket, isUnix := listener.(*net.UnixListener)
	if !isUnix || s.NoStepChannel {
		return listener
	}
	shared := stepchannel.Share(socket, stepchannel.Options{
		MessageBytes: s.Limits.MessageBytes, HandshakeTimeout: handshakeTimeout, Serve: s.serveChannel,
	})
	s.channels.Go(shared.Wait)
	return shared
}

// serveChannel never hangs up during a step, so a client that sees the end knows that no write will come.
func (s *service) serveChannel(conn *stepchannel.Conn) {
	defer context.AfterFunc(s.stopped, conn.Interrupt)()
	conn.End(s.serveSteps(channelCall{conn}, true))
}

// A channelCall is a step channel in the shape of a Step call.
type channelCall struct{ *stepchannel.Conn }

func (c channelCall) Send(response *pb.StepResponse) error { return c.Conn.Send(response) }
