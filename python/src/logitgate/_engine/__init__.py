"""What an adapter for a serving engine needs, free of any engine's imports.

In the engine's scheduler, a `Constraint` holds each request's grammar and tokens, and a `Planner` turns a batch of them
into a `Plan`: a slot number for each row of logits, and the few masks that are new. In each worker, a `Replica` keeps
the table of masks on the model's device, and carries the plans out.

At start-up it reads the engine's tokenizer with `Vocabulary.of`, and gives the result to each process's `Sidecar`.
Before the engine says that it is ready, one of them calls `wait_until_warm`.

An adapter calls these, in the life of a request:

1. It reads the request's `options`, compiles its spec through a `Sidecar`, has `first_mask.prepare` make the first
   mask, and makes a `Constraint`. All that belongs off the thread that runs the steps.
2. At each step the scheduler calls `Planner.plan`, and sends the plan to the workers. A request with drafts or
   reasoning needs a `Window`, which says which of its positions are constrained.
3. Every worker calls `Replica.follow` for every plan, in order, and then `Replica.mask` with its logits. A worker that
   cannot hold a table takes a bitmask from `DenseMasks` instead.
4. The scheduler gives any report from a worker to `Planner.record`. It appends the new tokens to `Constraint.tokens`,
   and calls `Planner.judge`. If the constraint then has a `failure`, those tokens must not reach the client.
5. When the request ends, for any reason, it calls `Planner.end`.

To have the sidecar write the drafts, the scheduler calls `Planner.propose` before it schedules a pass, as far as
`proposals` advises. A plan for the same requests with those drafts then needs no step of its own.

The adapter also chooses the planner's alarm: a token that no grammar expects, such as a special one. A worker that
cannot mask a row forces that token there, so the scheduler learns of the fault even with no report.
"""
