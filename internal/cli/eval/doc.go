// Package eval measures what each gateway mode, each model, or logitgate as a whole does to the answers of a user's prompts.
//
// A prompt has a schema, tools or both, and says what is expected. A set-up is the part of those that one request
// carries. A contender is a model in one mode. A trial is one prompt, in one set-up, put to one contender.
//
// Take this line of a prompts file, and the modes off and strict:
//
//		{"prompt": "Add 3 and 4.", "schema": {"type": "object", "required": ["sum"]}, "answer": {"sum": 7}}
//
//	 1. ReadPrompts compiles the schema, and refuses an expected value that it forbids (prompts.go, possible.go).
//	 2. The Plan makes two trials, since the prompt has one set-up and there are two contenders (plan.go).
//	 3. The Runner takes each trial's reply from the Journal, or else asks the Backend and records it (run.go).
//	 4. Each reply is graded on two counts (grade.go, match.go). The reply {"sum": 8} is valid but not right.
//	    "It is 7." is right but not valid. Only a reply that is both counts towards accuracy.
//	 5. The grades become a Report with a row for each contender (report.go, stats.go), which prints as text
//	    (table.go) or HTML (page.go). It names a winner only if that leads by more than noise (verdict.go).
//
// A prompt with both tools and a schema is asked in three set-ups. Comparing them shows the calls that the schema
// has suppressed (suppressed.go).
package eval
