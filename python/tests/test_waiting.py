import time

import logitgate

# Each letter costs more than the last, so some length is too much for a first attempt.
BRACKETED = logitgate.GBNF('root ::= text (root root)? | text? "[" root "]"\ntext ::= [^\\[\\]]+')


def test_a_costly_row_waits_while_the_others_go_on(client, stream):
    costly, plain = client.compile(BRACKETED), client.compile({"type": "string"})
    for length in (int(16 * 1.5**n) for n in range(20)):
        rows = [stream.start(costly), stream.start(plain)]
        tokens = list(b"[" + b"a" * length + b"]")
        step = stream.masks(rows, tokens=[tokens, list(b'"')], may_wait=True)
        if step.waiting.any():
            break
    assert step.waiting.tolist() == [True, False]
    assert step.allows([ord("a")] * 2).tolist() == [False, True]
    assert not step.errors

    while step.waiting[0]:
        time.sleep(0.001)
        step = stream.masks(rows[:1], tokens=[tokens], may_wait=True)
    assert step.complete[0]
    assert stream.length(rows[0]) == len(tokens)
