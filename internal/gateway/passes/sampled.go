package passes

import (
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/receiptoptions"
	pb "logitgate/proto/logitgate/v1"
)

// The labels of a sampled receipt that no one name fits.
const severalLabel, unnamedLabel = "mixed", "unnamed"

// sampleReceipt gives a masked pass of a sampled request a receipt that the sidecar counts in its metrics. It is optional
// and never abstains, so it cannot fail the pass. Unless the pass needs it anyway it has no id, and so is not kept.
func (t *turn) sampleReceipt(p purpose, pass *neutral.Pass) {
	if !t.isSampled || t.wantsReceipt() {
		return
	}
	var names []string
	if t.masksAnswer(p) {
		names = append(names, t.request.Answer.Name)
	}
	for _, tool := range t.targets() {
		if tool.tool != nil && t.offersCalls(p) && t.masksCall(tool) {
			names = append(names, tool.name())
		}
	}
	if names == nil {
		return
	}
	if pass.Receipt == nil {
		pass.Receipt = &neutral.ReceiptRequest{Threshold: overruledMass, Optional: true}
	}
	pass.Receipt.FlaggedOnly = false // the metrics need the whole output measured
	pass.Receipt.SchemaName = labelOf(names)
}

// labelOf returns a name that the sidecar takes.
func labelOf(names []string) string {
	switch {
	case len(names) > 1:
		return severalLabel
	case names[0] == "" || receiptoptions.Check(&pb.ReceiptOptions{SchemaName: names[0]}) != nil:
		return unnamedLabel
	}
	return names[0]
}
