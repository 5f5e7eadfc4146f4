"""What every engine adapter needs, free of any engine's imports.

In the engine's scheduler, a `Constraint` holds each request's grammar and tokens, and a `Planner` turns a batch of them
into a `Plan`: a slot number for each row of logits, and the few masks that are new. In each worker, a `Replica` keeps
the table of masks on the model's device, and carries the plans out.
"""
