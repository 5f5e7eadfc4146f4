package wire

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// entryBytes is about what one field or one item of a list takes in Go, with a list's spare room.
	entryBytes = 16
	// headerBytes is what every generated struct begins with.
	headerBytes = 48
)

// DecodedBytes returns about how much memory a message will take once it is decoded, without decoding it. That may be
// a hundred times its size on the wire, as for a long list of empty messages. It stops at the first malformed field.
func DecodedBytes(data []byte, message protoreflect.MessageDescriptor) int64 {
	return decodedBytes(data, message, protowire.DefaultRecursionLimit)
}

func decodedBytes(data []byte, message protoreflect.MessageDescriptor, depth int) int64 {
	fields := message.Fields()
	total := int64(headerBytes + fields.Len()*entryBytes)
	for len(data) > 0 && depth > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			break
		}
		encoded := data[:length]
		data = data[length:]
		total += entryBytes

		field := fields.ByNumber(number)
		if field == nil || kind != protowire.BytesType {
			total += int64(length)
			continue
		}
		_, _, tagLength := protowire.ConsumeTag(encoded)
		content, _ := protowire.ConsumeBytes(encoded[tagLength:])
		if field.Message() != nil {
			total += decodedBytes(content, field.Message(), depth-1)
		} else {
			total += plainBytes(content, field.Kind())
		}
	}
	return total
}

// plainBytes returns the decoded size of a string, or of a packed list of numbers.
func plainBytes(content []byte, kind protoreflect.Kind) int64 {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Sint32Kind, protoreflect.EnumKind:
		return 4 * countVarints(content)
	case protoreflect.Int64Kind, protoreflect.Uint64Kind, protoreflect.Sint64Kind:
		return 8 * countVarints(content)
	default:
		return int64(len(content))
	}
}

func countVarints(content []byte) (count int64) {
	for _, b := range content {
		if b < 0x80 { // the last byte of a number
			count++
		}
	}
	return count
}
