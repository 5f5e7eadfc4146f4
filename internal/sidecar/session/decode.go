package session

import (
	"fmt"

	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler/batch"
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", batch.ErrInvalid, fmt.Sprintf(format, args...))
}

// decodeStep turns a request's columns into rows, in the memory of the rows that out has.
func decodeStep(in *pb.StepRequest, out *batch.Request) error {
	rows := len(in.Sequences)
	if len(in.Keeps) != rows {
		return invalid("%d keeps for %d sequences", len(in.Keeps), rows)
	}
	if err := checkCounts("token_counts", in.TokenCounts, rows, len(in.Tokens)); err != nil {
		return err
	}
	if err := checkCounts("draft_counts", in.DraftCounts, rows, len(in.DraftTokens)); err != nil {
		return err
	}

	clear(out.Rows)
	*out = batch.Request{
		Rows: out.Rows[:0], BufferRows: in.BufferRows, WantProbes: in.WantProbes,
		DraftProposals: in.DraftProposals, LeastChance: in.LeastChance,
		Releases: in.Releases, ReleaseGroups: in.ReleaseGroups,
	}
	// The tokens of all rows come in one list, and so do the drafts. Each row takes its count from the front.
	tokens, drafts := in.Tokens, in.DraftTokens
	for i, sequence := range in.Sequences {
		row := batch.Row{Sequence: sequence, Keep: int(in.Keeps[i]), MayWait: in.MayWait}
		if len(tokens) > 0 {
			row.Tokens = tokens[:in.TokenCounts[i]]
			tokens = tokens[in.TokenCounts[i]:]
		}
		if len(drafts) > 0 {
			row.Drafts = drafts[:in.DraftCounts[i]]
			drafts = drafts[in.DraftCounts[i]:]
		}
		out.Rows = append(out.Rows, row)
	}
	if measured := measurementsBySequence(in); measured != nil {
		for i := range out.Rows {
			out.Rows[i].Measurements = measured[out.Rows[i].Sequence]
		}
	}
	for _, start := range in.Starts {
		if int(start.Row) >= rows {
			return invalid("a start names row %d of %d", start.Row, rows)
		}
		if out.Rows[start.Row].Start != nil {
			return invalid("row %d has two starts", start.Row)
		}
		out.Rows[start.Row].Start = decodeStart(start)
	}
	for _, row := range in.ForcedRows {
		if int(row) >= rows {
			return invalid("forced_rows names row %d of %d", row, rows)
		}
		out.Rows[row].WantForced = true
	}
	return decodeProposing(in, out.Rows)
}

func decodeProposing(in *pb.StepRequest, rows []batch.Row) error {
	switch n := len(in.ProposeCounts); {
	case n != 0 && n != len(rows):
		return invalid("%d propose_counts for %d sequences", n, len(rows))
	case n != 0 && in.Action != pb.Action_ACTION_MASKS_ONLY:
		return invalid("propose_counts need ACTION_MASKS_ONLY, not %v", in.Action)
	case !(in.LeastChance >= 0 && in.LeastChance <= 1):
		return invalid("least_chance is %v, and must be from 0 to 1", in.LeastChance)
	}
	for i, count := range in.ProposeCounts {
		rows[i].Propose = int(count)
	}
	for _, prompt := range in.Prompts {
		if int(prompt.Row) >= len(rows) {
			return invalid("a prompt names row %d of %d", prompt.Row, len(rows))
		}
		if len(rows[prompt.Row].Prompt) > 0 {
			return invalid("row %d has two prompts", prompt.Row)
		}
		rows[prompt.Row].Prompt = prompt.Tokens
	}
	return nil
}

// mostPositions returns how many positions a request may come to have.
func mostPositions(in *pb.StepRequest) int {
	positions := len(in.Sequences) + len(in.DraftTokens)
	if in.DraftProposals {
		for _, count := range in.ProposeCounts {
			positions += int(min(count, batch.MaxProposals))
		}
	}
	return positions
}

// checkCounts checks a column that shares out total tokens among the rows. It may be empty if there are none.
func checkCounts(name string, counts []uint32, rows, total int) error {
	if len(counts) != 0 && len(counts) != rows {
		return invalid("%d %s for %d sequences", len(counts), name, rows)
	}
	sum := 0
	for _, count := range counts {
		sum += int(count)
	}
	if sum != total {
		return invalid("%s add up to %d, but %d tokens were sent", name, sum, total)
	}
	return nil
}

func decodeStart(in *pb.Start) *batch.Start {
	start := &batch.Start{StopTokens: in.StopTokens, Prompt: in.PromptTail, MaxTokens: int(in.MaxTokens), Receipt: in.Receipt}
	start.RequestID = requestID(in.RequestId)
	start.DropLeadingSpace = in.DropLeadingSpace
	switch origin := in.Origin.(type) {
	case *pb.Start_GrammarId:
		start.Origin = batch.FromGrammar
		start.Grammar = origin.GrammarId
	case *pb.Start_Fork:
		start.Origin = batch.FromFork
		start.Fork = origin.Fork
	case *pb.Start_Unconstrained:
		start.Origin = batch.Unconstrained
	}
	if s := in.Sampling; s != nil {
		start.Sampling = &batch.Sampling{
			Temperature: 1, TopK: int(s.TopK), TopP: s.TopP, MinP: s.MinP, LogitBias: s.LogitBias,
			RepetitionPenalty: s.RepetitionPenalty, PresencePenalty: s.PresencePenalty, FrequencyPenalty: s.FrequencyPenalty,
			Prompt: s.PromptTokens, Seed: s.Seed,
			Logprobs: s.Logprobs != nil, Alternatives: int(s.GetLogprobs()), Removed: s.ReportBlocked,
			AlignedGroup: s.AlignedGroup, AlignedPrefixes: int(s.AlignedPrefixes),
		}
		if s.Temperature != nil {
			start.Sampling.Temperature = *s.Temperature
		}
	}
	return start
}
