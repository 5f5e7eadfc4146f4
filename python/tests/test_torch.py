import numpy as np
import pytest
from harness import TICKET, WIDTH, Sidecar, random_logits, unpack

import logitgate

torch = pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.skipif("not torch.cuda.is_available()"))])
def client(request, binary, model):
    with Sidecar(binary, model, device=request.param) as sidecar, logitgate.Client(sidecar.address) as client:
        yield client


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_tensors(client, stream, dtype):
    grammar = client.compile(TICKET)
    for count, inference in [(1, True), (1, False), (5, False), (2, True)]:
        with torch.inference_mode(inference):
            rows = [stream.start(grammar, sampling=logitgate.Sampling(temperature=0)) for _ in range(count)]
            masks = stream.masks(torch.tensor(rows), tokens=torch.full((count,), ord("{")))
            forbidden = ~unpack(masks.bitmask(np.empty((count, (WIDTH + 31) // 32), np.int32)))[:, :WIDTH]
            every_position = torch.from_numpy(random_logits(3 * count)).to(client.info.device, dtype)
            logits = every_position.view(count, 3, WIDTH)[:, -1]
            expected = logits.masked_fill(torch.from_numpy(forbidden).to(logits.device), -torch.inf)

            tokens = stream.sample(rows, logits).tokens
            assert torch.equal(expected[range(count), tokens.tolist()], expected.amax(dim=1))
            stream.mask(rows, logits, keep=1)
            assert torch.equal(logits, expected)


def test_a_model_can_write_to_a_buffer(client, stream):
    buffer = stream.buffer(1, WIDTH, "bfloat16")
    ones = torch.ones(1, WIDTH, dtype=torch.bfloat16, device=buffer.device)
    torch.matmul(ones[:, :1], ones, out=buffer.torch())
    stream.mask([stream.start(client.compile({"const": 7}, whitespace="compact"))], buffer)
    assert (buffer.torch()[0] == 1).nonzero().flatten().tolist() == [ord("7")]


@pytest.mark.parametrize("logit_rows", [[5, 1], [2, 1]])
def test_only_the_named_rows_change(client, stream, logit_rows):
    logits = torch.ones(8, WIDTH, device=client.info.device)
    grammars = [client.compile({"const": digit}, whitespace="compact") for digit in (7, 8)]
    stream.mask([stream.start(grammar) for grammar in grammars], logits, logit_rows=logit_rows)
    assert logits[logit_rows].argmax(dim=1).tolist() == [ord("7"), ord("8")]
    assert logits.isfinite().sum(dim=1).tolist() == [1 if row in logit_rows else WIDTH for row in range(8)]
