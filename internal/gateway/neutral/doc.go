// Package neutral holds the requests and replies that the gateway works on, which belong to no API, and the two
// interfaces by which an API is attached to them.
//
//	client ── Codec ── Request ──▶ passes ── Pass ──▶ Backend ── engine
//	       ◀──────── Response ───        ◀── Reply ──
//
// The types have a field for each thing that the passes read or change. The rest travels in fields named Raw, as JSON
// in the backend's format, with its key order and the text of its numbers. The passes never look inside one. A Codec
// whose API is the backend's own puts there what the client wrote, so that unknown members arrive unchanged. Any other
// leaves Raw nil where the typed fields say everything, and uses it for what they cannot say, such as a temperature
// or a picture.
//
// A field named At is a JSON pointer into the client's request, for errors and notes.
package neutral

import "context"

// A Codec speaks one API with one client, for one request.
//
// Decode has these duties beside filling in the Request, as package chat shows:
//
//   - set Choices, to 1 unless the client wants more
//   - put the model's name, the sampling settings and any pictures in the Raw fields
//   - read the gateway's own options with ReadOptions
//   - refuse more than MaxTools tools, and what guard.Unambiguous and guard.CheckBudget find
//   - refuse what it cannot pass on, or tell of it in Notes
//
// Package wire and chat.DecodeShared do most of that.
//
// The gateway calls Decode, then Stream any number of times, and then either Finish or Fail. No two calls overlap.
// Writing returns no error: a client that has left ends the request's context, and so its passes.
type Codec interface {
	// Decode reads the body of the request. An error is an *Error. Before it builds a tree, it tells admit how many
	// values that has, as jsonvalue.ParseFolded does.
	Decode(body string, admit func(values int) error) (*Request, error)
	// Stream sends a piece of a choice to a client that has asked for a stream. The reply that the piece is from
	// is still coming in, and need not be the one that is accepted in the end.
	Stream(choice int, piece Piece, from *Reply)
	// Finish sends all that Stream has not sent, and ends the response.
	Finish(*Response)
	// Fail ends the response with an error: as an HTTP status, or as an event if the stream has begun.
	// It can come without Decode, if the body could not be read.
	Fail(*Error)
}

// A Backend is the engine that runs the model.
type Backend interface {
	// Generate makes one pass. It fills in the reply, and hands each piece of text or reasoning to progress as it
	// comes. After an error, only the reply's Usage is of use.
	Generate(ctx context.Context, pass *Pass, reply *Reply, progress func(Piece)) error
}
