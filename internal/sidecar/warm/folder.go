package warm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"time"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/spec/refusal"
)

// A Folder is files of specs that may change at any time.
type Folder struct {
	List     func() (names []string, err error)
	Read     func(name string) (text string, err error) // or any text that changes whenever the file's specs do
	Parse    func(name, text string) ([]grammar.Spec, error)
	Interval time.Duration // from one look to the next
}

// A follower keeps a folder's pins in step with its files. It goes by their content, because a ConfigMap
// changes by the swap of a link, which leaves names and may leave times as they were.
type follower struct {
	*target
	Folder
	changed  func() // called after a pass that has changed a pin
	files    map[string]version
	unlisted bool // the last pass could not list the folder, and has logged that
}

// A version is a file's content as last seen, and what came of it.
type version struct {
	digest [sha256.Size]byte
	// fullAt is the bytes that the pins held when the content found no room, and otherwise 0. Below that it is tried again.
	fullAt int64
}

// look makes one pass, and notes a folder that cannot be listed.
func (f *follower) look(ctx context.Context) {
	const wholeFolder = "."
	err := f.pass(ctx)
	if ctx.Err() != nil {
		return
	}
	if err != nil && !f.unlisted {
		slog.Error("the warm-up folder cannot be listed, so its pins stay as they are", "error", err)
	}
	f.unlisted = err != nil
	f.record(pinOf(wholeFolder), err)
}

// pass looks at the folder once, and brings its pins up to date.
func (f *follower) pass(ctx context.Context) error {
	names, err := f.List()
	if err != nil {
		return err
	}
	slices.Sort(names)
	changed := false
	for _, name := range slices.Sorted(maps.Keys(f.files)) { // first, to make room
		if _, listed := slices.BinarySearch(names, name); !listed {
			f.remove(name)
			changed = true
		}
	}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		if f.update(ctx, name) {
			changed = true
		}
	}
	if changed {
		f.changed()
	}
	return ctx.Err()
}

func pinOf(name string) grammarcache.PinKey {
	return grammarcache.PinKey{Name: name, Origin: grammarcache.Followed}
}

func (f *follower) remove(name string) {
	delete(f.files, name)
	f.record(pinOf(name), nil)
	if f.grammars.Release(pinOf(name)) {
		slog.Info("released the pin of a removed file", "file", name)
	}
}

// update pins a file if it has changed, or if there is now more room for it, and reports whether it did.
func (f *follower) update(ctx context.Context, name string) bool {
	text, err := f.Read(name)
	now := version{digest: sha256.Sum256(fmt.Append([]byte(text), err))} // with the error, so that each is logged once
	last, known := f.files[name]
	unchanged := known && last.digest == now.digest
	if unchanged && f.grammars.PinUsage().Bytes >= last.fullAt {
		return false
	}
	began := time.Now()
	if err == nil {
		err = f.pin(ctx, name, text)
	}
	if ctx.Err() != nil {
		return false
	}
	if errors.Is(err, grammarcache.ErrPinBudget) {
		now.fullAt = f.grammars.PinUsage().Bytes
	}
	if isOverload(err) {
		now = version{} // so that the next pass tries again
	}
	f.files[name] = now
	f.record(pinOf(name), err)
	if err != nil {
		slog.Error("a file could not be warmed, and any earlier pin of it stays; logitgate pins list has the details",
			"file", name, "vocabulary", f.name, "cause", causeOf(err))
		return false
	}
	slog.Info("warmed a file", "file", name, "vocabulary", f.name, "took", time.Since(began).Round(time.Millisecond))
	return true
}

func (f *follower) pin(ctx context.Context, name, text string) error {
	specs, err := f.Parse(name, text)
	if err != nil {
		return err
	}
	_, err = f.warm(ctx, pinOf(name), specs)
	if err != nil {
		return inCaseOf(err, len(specs))
	}
	if notes := Notes(specs); notes != nil {
		slog.Warn("parts of a warmed file have no effect; logitgate warm or lint names them", "file", name, "notes", len(notes))
	}
	return nil
}

// causeOf describes an error for the log. Most errors quote the file, and a log holds none of its text.
func causeOf(err error) string {
	if why, ok := errors.AsType[*grammar.Error](err); ok {
		return why.Cause.String()
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err.Error()
	}
	if syntax, ok := errors.AsType[*refusal.Error](err); ok && syntax.Cause == refusal.Malformed {
		return "neither JSON nor YAML"
	}
	if errors.Is(err, grammarcache.ErrPinBudget) || errors.Is(err, errInvalid) {
		return err.Error()
	}
	return "no usable spec"
}
