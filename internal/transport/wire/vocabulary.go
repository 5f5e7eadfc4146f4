package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "logitgate/proto/logitgate/v1"
	"logitgate/vocab"
)

// VocabularyName returns the name of a serialized vocabulary.
func VocabularyName(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// DecodeVocabulary reads a serialized vocabulary.
func DecodeVocabulary(data []byte) (vocab.Parts, error) {
	var message pb.Vocabulary
	if err := proto.Unmarshal(data, &message); err != nil {
		return vocab.Parts{}, fmt.Errorf("the bytes are no Vocabulary message: %w", err)
	}
	parts := vocab.Parts{
		TokenizerJSON: message.TokenizerJson, Tokens: message.Tokens, Stops: message.StopTokens,
		ChatTemplate: message.ChatTemplate, LogitsWidth: int(message.LogitsWidth),
		DropsLeadingSpace: message.DropsLeadingSpace, FindEndOfTurn: message.FindEndOfTurn,
	}
	for _, token := range message.AddedTokens {
		parts.Added = append(parts.Added, vocab.AddedToken{ID: token.Id, Text: token.Text, Special: token.Special})
	}
	return parts, nil
}
