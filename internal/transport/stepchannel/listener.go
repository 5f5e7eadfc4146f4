package stepchannel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// A Listener shares a Unix socket between gRPC and step channels, so that one path and one file mode serve both.
// Accept returns the connections that are not channels.
type Listener struct {
	*net.UnixListener
	options Options

	others  chan accepted // for Accept
	closed  context.Context
	close   context.CancelFunc
	workers sync.WaitGroup
}

// Options say how a Listener treats its channels.
type Options struct {
	MessageBytes     int           // the size of one request
	HandshakeTimeout time.Duration // how long a peer may take to say what it is
	Serve            func(*Conn)   // runs in a goroutine for each channel, and must end it
}

type accepted struct {
	socket net.Conn
	err    error
}

// Share takes a listener over, and starts to accept its connections.
func Share(listener *net.UnixListener, options Options) *Listener {
	l := &Listener{UnixListener: listener, options: options, others: make(chan accepted)}
	l.closed, l.close = context.WithCancel(context.Background())
	l.workers.Go(l.acceptAll)
	return l
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case next := <-l.others:
		return next.socket, next.err
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

// Close refuses new connections. Open channels go on.
func (l *Listener) Close() error {
	l.close()
	return l.UnixListener.Close()
}

// Wait returns once the listener is closed and every channel has been served.
func (l *Listener) Wait() { l.workers.Wait() }

func (l *Listener) acceptAll() {
	for l.closed.Err() == nil {
		socket, err := l.AcceptUnix()
		if err != nil {
			// The caller of Accept knows which errors pass, and paces our next try.
			l.pass(accepted{err: err})
			continue
		}
		l.workers.Go(func() { l.route(socket) })
	}
}

// pass reports whether Accept took the outcome before the listener closed.
func (l *Listener) pass(outcome accepted) bool {
	select {
	case l.others <- outcome:
		return true
	case <-l.closed.Done():
		return false
	}
}

// route serves a new connection as a channel, or else hands it to Accept.
func (l *Listener) route(socket *net.UnixConn) {
	channel, err := l.handshake(socket)
	switch {
	case err != nil:
		_ = socket.Close()
	case channel != nil:
		if faster := dedicate(socket); faster != nil {
			channel.socket = faster
		}
		l.options.Serve(channel)
	default:
		taken := l.pass(accepted{socket: socket})
		if !taken {
			_ = socket.Close()
		}
	}
}

// handshake returns the peer's channel. If the peer wants none, it returns nil and has read nothing.
func (l *Listener) handshake(socket *net.UnixConn) (channel *Conn, err error) {
	defer context.AfterFunc(l.closed, func() { _ = socket.Close() })()
	if err := socket.SetDeadline(time.Now().Add(l.options.HandshakeTimeout)); err != nil {
		return nil, err
	}
	first, err := peek(socket)
	if err != nil {
		return nil, err
	}
	if first == Greeting[0] {
		channel = newConn(socket, l.options.MessageBytes)
		channel.mayEnd = true
		if err := channel.greet(); err != nil {
			return nil, err
		}
	}
	return channel, socket.SetDeadline(time.Time{})
}

// peek waits for a connection's first byte, and leaves it to be read.
func peek(socket *net.UnixConn) (byte, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var first [1]byte
	var count int
	var peekErr error
	err = raw.Read(func(fd uintptr) bool {
		count, _, peekErr = syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(peekErr, syscall.EAGAIN)
	})
	if err == nil && count == 0 {
		err = io.EOF
	}
	return first[0], errors.Join(err, peekErr)
}
