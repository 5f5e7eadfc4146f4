package stepchannel

import (
	"io"
	"net"
	"time"
)

// A socket is what a channel's frames travel over.
type socket interface {
	io.ReadWriteCloser
	CloseWrite() error
	// interrupt ends reading and writing, without showing the other side an end between a read and the next write.
	interrupt()
}

// A polledSocket waits in the runtime's poller, as any connection does.
type polledSocket struct{ *net.UnixConn }

func (s polledSocket) interrupt() { _ = s.SetDeadline(time.Unix(1, 0)) }

// socketReader reads from the socket that a channel has now, so that one buffer outlasts a change of socket.
type socketReader struct{ conn *Conn }

func (r socketReader) Read(buffer []byte) (int, error) { return r.conn.socket.Read(buffer) }
