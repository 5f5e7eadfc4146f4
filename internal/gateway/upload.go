package gateway

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"logitgate/internal/gateway/guard"
)

// uploadHead is how much of a body shows whether it is an upload.
const uploadHead = 512

// fileTypes begin the content types of files, which no engine decodes into a request as it might MessagePack.
var fileTypes = []string{"audio/", "image/", "video/", "text/", "application/octet-stream", "application/pdf"}

type readCloser struct {
	io.Reader
	io.Closer
}

// openUpload reports whether the body is a multipart form or a file, which goes to the backend as it comes, and is
// never held. The boundary is that of a form, and otherwise empty.
func (x *exchange) openUpload() (isUpload bool, boundary string) {
	if x.r.ContentLength == 0 {
		return false, ""
	}
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, x.maxBody)
	kind, parameters, _ := mime.ParseMediaType(cmp.Or(x.r.Header.Get("Content-Type"), "application/octet-stream"))
	if strings.HasPrefix(kind, "multipart/") {
		boundary = parameters["boundary"]
	}
	isFile := slices.ContainsFunc(fileTypes, func(start string) bool { return strings.HasPrefix(kind, start) })
	if !isFile && boundary == "" || len(x.r.Header.Values("Content-Type")) > 1 {
		return false, ""
	}
	// An engine may read JSON whatever the content type says.
	return !guard.MayBeJSON(x.peekBody()), boundary
}

// peekBody returns the start of the body, and leaves it to be read. It returns "" if the body breaks off.
func (x *exchange) peekBody() string {
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // fails only on a closed connection, as the read will
	x.isReading.Store(true)
	defer x.isReading.Store(false)
	body := bufio.NewReaderSize(x.r.Body, uploadHead)
	x.r.Body = readCloser{body, x.r.Body}
	head, err := body.Peek(uploadHead)
	if err != nil && !errors.Is(err, io.EOF) {
		return ""
	}
	_ = control.SetReadDeadline(time.Time{})
	return string(head)
}

// searchForm makes the body of a form fail at a field that declares tools or a schema. A file has no boundary.
func (x *exchange) searchForm(boundary string) error {
	if boundary == "" {
		return nil
	}
	x.r.Body = readCloser{guard.NewForm(x.r.Body, boundary), x.r.Body}
	return x.allowance.Take(guard.FormBytes)
}
