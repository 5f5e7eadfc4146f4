package gateway

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"logitgate/internal/gateway/neutral"
)

const (
	// bytesPerBodyByte is for a body, and for its decoded strings or the one copy that is edited.
	bytesPerBodyByte = 2
	// bytesPerValue is for a value in the tree of a body, and what a codec makes of it.
	bytesPerValue = 256
	// firstBuffer is the room for a body whose length is not declared, which doubles as it comes.
	firstBuffer = 8 << 10
)

// readBody reads a body that the gateway has to understand.
func (x *exchange) readBody() (string, error) {
	if x.isCompressed() {
		e := neutral.Refuse("", "the gateway cannot read a compressed request")
		e.Status = http.StatusUnsupportedMediaType
		e.Code = "unsupported_encoding"
		return "", e
	}
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // fails only on a closed connection, as the read will
	body := http.MaxBytesReader(x.w, x.r.Body, x.maxBody)
	text, err := x.readAdmitted(body)
	refused, hasNoRoom := errors.AsType[*neutral.Error](err)
	switch {
	case hasNoRoom:
		// Many clients read no response until they have sent everything.
		x.allowance.End()
		_, _ = io.Copy(io.Discard, body)
		return "", refused
	case isTooLarge(err):
		return "", x.tooLarge()
	case err != nil:
		return "", neutral.Refuse("", "the request's body broke off")
	}
	_ = control.SetReadDeadline(time.Time{})
	return text, nil
}

// readAdmitted takes the memory for a body before it reads it.
func (x *exchange) readAdmitted(body io.Reader) (string, error) {
	x.isReading.Store(true)
	defer x.isReading.Store(false)
	buffer := copyBuffers.Get()
	defer copyBuffers.Put(buffer)
	var text strings.Builder
	room := int64(firstBuffer)
	if x.r.ContentLength >= 0 {
		room = x.r.ContentLength + 1 // to meet the end
	}
	for {
		if err := x.allowance.Take(bytesPerBodyByte * room); err != nil {
			return "", err
		}
		read := text.String()
		text.Reset() // so that it grows by no more than it is asked to
		text.Grow(len(read) + int(room))
		text.WriteString(read)
		n, err := io.CopyBuffer(&text, io.LimitReader(body, room), buffer)
		if err != nil {
			return "", err
		}
		if n < room {
			return text.String(), nil
		}
		room = int64(text.Len())
	}
}

// admitValues takes the memory for the tree of a body.
func (x *exchange) admitValues(values int) error {
	return x.allowance.Take(bytesPerValue * int64(values))
}

func (x *exchange) isCompressed() bool {
	compresses := func(encoding string) bool { return !strings.EqualFold(encoding, "identity") }
	return slices.ContainsFunc(x.r.Header.Values("Content-Encoding"), compresses)
}

func isTooLarge(err error) bool {
	_, is := errors.AsType[*http.MaxBytesError](err)
	return is
}

func (x *exchange) tooLarge() error {
	return neutral.TooLarge("the request is larger than the limit of %d bytes", x.maxBody)
}
