import shutil
import subprocess

import pytest
from harness import TICKET, Sidecar, encode, free_address, random_logits

import logitgate
from logitgate import Access


def serves(client):
    with client.stream() as stream:
        return stream.masks([stream.start(client.compile({"const": 1}))], tokens=[encode("1")]).complete[0]


@pytest.fixture
def token(tmp_path):
    path = tmp_path / "token"
    path.write_bytes(b"\xef\xbb\xbf\r\nsesame\r\n")
    return path


def test_a_token(binary, model, token, monkeypatch):
    address = free_address()
    with Sidecar(binary, model, flags=["--listen", address, "--token-file", token]):
        with pytest.raises(logitgate.RequestError, match=r"unauthenticated: .*--token-file"):
            logitgate.Client(address)
        monkeypatch.setenv("LOGITGATE_TOKEN_FILE", str(token))
        with logitgate.Client(address) as client:
            assert serves(client)
            token.write_text("rotated")
            assert serves(client)
            with client.stream() as stream, pytest.raises(logitgate.DeviceError, match="over TCP"):
                stream.sample([stream.start(None)], random_logits(1))
        token.write_text("\n")
        with pytest.raises(ValueError, match="does not begin with a token"):
            logitgate.Client(address)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_mutual_tls(binary, model, token, tmp_path):
    address, cert, key = free_address(), tmp_path / "tls.crt", tmp_path / "tls.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sidecar.test"
    names = ["-addext", "subjectAltName=DNS:sidecar.test"]
    subprocess.run(["openssl", *request.split(), *names, "-out", cert, "-keyout", key], check=True)
    flags = ["--listen", address, "--token-file", token, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert]
    anonymous = {"token_file": token, "tls_ca": cert, "tls_server_name": "sidecar.test"}
    access = Access(**anonymous, tls_cert=cert, tls_key=key)
    with Sidecar(binary, model, flags=flags) as sidecar:
        for target in (address, sidecar.address):
            with logitgate.Client(target, access=access) as client:
                assert serves(client)
        with pytest.raises(logitgate.UnavailableError):
            logitgate.Client(address, access=Access(**anonymous), timeout=0.2)
    with pytest.raises(ValueError, match="go together"):
        Access(tls_cert=cert)


def test_limits_name_their_flags(binary, model, transport):
    flags = ["--max-message-mib=1", "--max-sequences=1", "--max-streams=1", *transport]
    with Sidecar(binary, model, flags=flags) as sidecar, logitgate.Client(sidecar.address) as client:
        with pytest.raises(logitgate.RequestError, match=r"resource_exhausted: .*--max-message-mib"):
            client.compile(TICKET | {"description": "x" * 2**20})
        with client.stream() as stream:
            error = stream.masks([stream.start(None), stream.start(None)]).errors[1]
            assert error.code == "resource_exhausted"
            assert "--max-sequences" in error.message
            with (
                client.stream() as second,
                pytest.raises(logitgate.UnavailableError, match=r"RESOURCE_EXHAUSTED.*--max-streams"),
            ):
                second.masks([second.start(None)])
            with pytest.raises(logitgate.UnavailableError, match=r"RESOURCE_EXHAUSTED.*--max-message-mib"):
                stream.masks([stream.start(None)], tokens=[[1] * 2**21])
