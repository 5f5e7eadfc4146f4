// Package stepchannel carries the messages of a Step call over a sidecar's Unix socket, without HTTP/2.
//
// The client opens another connection to the socket that it has for gRPC, and sends Greeting, which the sidecar
// sends back. Then each side sends frames: a length, a gRPC status code, and that many bytes. Both numbers are
// little-endian uint32. Under the code OK the bytes are a StepRequest or a StepResponse. Any other code ends the
// stream, and the bytes say why.
package stepchannel

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// Greeting opens a channel. Its first byte is not that of HTTP/2's preface.
const Greeting = "logitgate steps 1\n"

const (
	headerBytes = 8
	// readBytes lets one system call read nearly any frame.
	readBytes = 64 << 10
	// keptBytes is the largest buffer that outlasts its frame, so that one replay does not hold memory for good.
	keptBytes = 1 << 20
)

// A Conn is one end of a channel. Its errors are gRPC statuses, apart from io.EOF, which is the other side's
// orderly end. One goroutine may call Send while another is in Receive, and any may close it.
type Conn struct {
	socket   socket
	reader   *bufio.Reader
	maxBytes int    // of a message that it receives
	mayEnd   bool   // the other side's hanging up is no fault
	in, out  []byte // empty, with the memory that each frame reuses
}

// Dial opens a channel to the sidecar whose socket is at the path. The channel outlives ctx.
func Dial(ctx context.Context, path string) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	c := newConn(socket.(*net.UnixConn), math.MaxInt32)
	defer context.AfterFunc(ctx, c.Close)()
	if err := c.greet(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func newConn(socket *net.UnixConn, maxBytes int) *Conn {
	c := &Conn{socket: polledSocket{socket}, maxBytes: maxBytes}
	c.reader = bufio.NewReaderSize(socketReader{c}, readBytes)
	return c
}

// greet is the same on both sides.
func (c *Conn) greet() error {
	if _, err := io.WriteString(c.socket, Greeting); err != nil {
		return err
	}
	for i := range len(Greeting) {
		got, err := c.reader.ReadByte()
		if err != nil {
			return err
		}
		if got != Greeting[i] {
			return errors.New("the other side does not speak the step channel")
		}
	}
	return nil
}

// Send writes a message, of which it keeps nothing. After io.EOF, Receive tells why the stream ended.
func (c *Conn) Send(message proto.Message) error {
	header := slices.Grow(c.out, headerBytes)[:headerBytes] // write fills it in
	frame, err := proto.MarshalOptions{}.MarshalAppend(header, message)
	if err != nil {
		return status.Error(codes.Internal, err.Error())
	}
	if cap(frame) <= keptBytes {
		c.out = frame[:0]
	}
	return c.write(codes.OK, frame)
}

func (c *Conn) write(code codes.Code, frame []byte) error {
	size := len(frame) - headerBytes
	if size > math.MaxInt32 {
		return status.Errorf(codes.ResourceExhausted, "a message of %d bytes is too large to send", size)
	}
	binary.LittleEndian.PutUint32(frame, uint32(size))
	binary.LittleEndian.PutUint32(frame[4:], uint32(code))
	if _, err := c.socket.Write(frame); err != nil {
		return io.EOF
	}
	return nil
}

// Receive reads the next message. One that is too large is refused unread.
func (c *Conn) Receive(message proto.Message) error {
	size, err := c.NextSize()
	if err != nil {
		return err
	}
	body, err := c.ReadBody(size)
	if err != nil {
		return err
	}
	if err := proto.Unmarshal(body, message); err != nil {
		return status.Errorf(codes.Internal, "a frame holds no message: %v", err)
	}
	return nil
}

// NextSize is the first part of Receive, for a caller that must find room for a message before it is read. It returns
// the message's length. ReadBody or SkipBody must follow.
func (c *Conn) NextSize() (int, error) {
	header := slices.Grow(c.in, headerBytes)[:headerBytes]
	_, err := io.ReadFull(c.reader, header)
	if errors.Is(err, io.EOF) && c.mayEnd {
		return 0, io.EOF
	}
	if err != nil {
		return 0, broken(err)
	}
	size := int64(binary.LittleEndian.Uint32(header))
	code := codes.Code(binary.LittleEndian.Uint32(header[4:]))
	if size > int64(c.maxBytes) {
		return 0, status.Errorf(codes.ResourceExhausted, "received message larger than max (%d vs. %d)", size, c.maxBytes)
	}
	if code == codes.OK {
		return int(size), nil
	}
	reason, err := c.ReadBody(int(min(size, keptBytes)))
	if err != nil {
		return 0, err
	}
	return 0, status.Error(code, string(reason))
}

// ReadBody returns the bytes of a message, in memory that the next may reuse.
func (c *Conn) ReadBody(size int) ([]byte, error) {
	body := slices.Grow(c.in, size)[:size]
	if cap(body) <= keptBytes {
		c.in = body[:0]
	}
	if _, err := io.ReadFull(c.reader, body); err != nil {
		return nil, broken(err)
	}
	return body, nil
}

// SkipBody passes over the bytes of a message.
func (c *Conn) SkipBody(size int) error {
	if _, err := c.reader.Discard(size); err != nil {
		return broken(err)
	}
	return nil
}

func broken(err error) error {
	return status.Errorf(codes.Unavailable, "the connection broke: %v", err)
}

// End closes the channel, and first tells the other side the cause, unless that is nil. It counts as sending.
func (c *Conn) End(cause error) {
	defer c.Close()
	if cause != nil {
		reason := status.Convert(cause)
		_ = c.write(reason.Code(), append(make([]byte, headerBytes), reason.Message()...)) // the other side may be gone
	}
}

// CloseSend asks for an orderly end. Receive gives io.EOF once the sidecar has let go of the stream's buffers.
func (c *Conn) CloseSend() error {
	c.mayEnd = true
	return c.socket.CloseWrite()
}

// Interrupt ends Send and Receive. The other side sees no end while a request is being worked on.
func (c *Conn) Interrupt() { c.socket.interrupt() }

// Close hangs up, which interrupts Send and Receive. It may be called again.
func (c *Conn) Close() { _ = c.socket.Close() }
