package guard

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

const (
	// readAhead is more than a multipart.Reader takes beyond what it has parsed.
	readAhead = 8 << 10
	// formStep is how much of a field is read at once, and fieldHead how much of it shows whether it constrains.
	formStep, fieldHead = 16 << 10, 256
	// maxUnsent bounds the preamble of a form, and the headers of a field.
	maxUnsent = 64 << 10

	// FormBytes is the memory that a form's reader needs.
	FormBytes = 4 * maxUnsent
)

// A form yields a multipart form byte for byte, but only as far as it has been searched.
type form struct {
	body   io.Reader
	fields *multipart.Reader
	field  *multipart.Part // the one that is being read, or nil

	unsent bytes.Buffer // what fields has taken from the body
	err    error        // io.EOF after the last field
}

// NewForm returns a reader of a multipart form that fails before the end of a field which declares tools or a
// constraint, so that the backend never gets the whole request. It holds only a few pages of the form at a time.
func NewForm(body io.Reader, boundary string) io.Reader {
	f := &form{body: body}
	f.fields = multipart.NewReader(io.TeeReader(body, f), boundary)
	return f
}

func (f *form) Write(p []byte) (int, error) {
	if f.unsent.Len()+len(p) > maxUnsent {
		return 0, errors.New("its headers are too long")
	}
	return f.unsent.Write(p)
}

func (f *form) Read(p []byte) (int, error) {
	for f.err == nil && f.unsent.Len() <= readAhead {
		f.err = f.advance()
	}
	switch {
	case f.err == nil:
		return f.unsent.Read(p[:min(len(p), f.unsent.Len()-readAhead)])
	case f.err != io.EOF: //nolint:errorlint // a form that breaks off wraps it
		return 0, formError(f.err)
	case f.unsent.Len() > 0:
		return f.unsent.Read(p)
	}
	return f.body.Read(p) // what follows the last field belongs to none
}

// advance reads on in the current field, or begins the next.
func (f *form) advance() (err error) {
	if f.field == nil {
		f.field, err = f.fields.NextRawPart()
		if err != nil {
			return err
		}
		return checkField(f.field)
	}
	_, err = io.CopyN(io.Discard, f.field, formStep)
	if errors.Is(err, io.EOF) {
		f.field = nil
		return nil
	}
	return err
}

// checkField reads the start of a field whose name can declare a constraint, as tools and tools[0][name] do.
func checkField(field *multipart.Part) error {
	_, parameters, _ := mime.ParseMediaType(field.Header.Get("Content-Disposition"))
	name, _, _ := strings.Cut(parameters["name"], "[")
	key := Fold(name)
	if !slices.Contains(constraintKeys, key) {
		return nil
	}
	head, err := io.ReadAll(io.LimitReader(field, fieldHead))
	if err != nil {
		return err
	}
	text := strings.TrimSpace(string(head))
	value, err := jsonvalue.Parse(text)
	isWord := err != nil && !MayBeJSON(text) || text == ""
	if isWord {
		value = jsonvalue.NewString(text)
	}
	isFileFormat := isWord && strings.HasSuffix(key, "format") && !strings.HasPrefix(text, "json_")
	if isFileFormat || !Constrains(key, value) {
		return nil
	}
	return neutral.CannotCheck(jsonvalue.PointerTo("", name), "the gateway cannot check the field %s of a form", name)
}

// formError leaves a refusal as it is, and so the error of a body that is too large.
func formError(err error) error {
	_, isRefusal := errors.AsType[*neutral.Error](err)
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	if isRefusal || isTooLarge {
		return err
	}
	return neutral.CannotCheck("", "the gateway cannot check a multipart form that is malformed, or has broken off")
}
