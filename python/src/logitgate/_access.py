"""What a sidecar on TCP may ask of its callers. A Unix socket needs none of it."""

import codecs
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import grpc

File: TypeAlias = "str | os.PathLike[str]"


@dataclass(frozen=True, kw_only=True)
class Access:
    """The token and certificates for a sidecar on TCP. Any of the `tls_` fields turns TLS on."""

    token_file: "File | None" = None
    """Its first line is the token. It is read at each call, so it may be rotated."""
    tls_ca: "File | None" = None
    """The authority that signed the sidecar's certificate, by default one of gRPC's."""
    tls_cert: "File | None" = None
    """A certificate to show to a sidecar that asks for one."""
    tls_key: "File | None" = None
    tls_server_name: str | None = None
    """The name in the sidecar's certificate, by default the address's host."""

    def __post_init__(self) -> None:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("tls_cert and tls_key go together")


def from_environment() -> Access:
    """Reads the variables that the logitgate command has for the same settings."""
    return Access(**{name: os.environ.get("LOGITGATE_" + name.upper()) for name in Access.__dataclass_fields__})


def open_channel(address: str, access: Access, options: list[tuple[str, int | str]]) -> grpc.Channel:
    if not (access.tls_ca or access.tls_cert or access.tls_server_name):
        return grpc.insecure_channel(address, options)
    if access.tls_server_name:
        options = [*options, ("grpc.ssl_target_name_override", access.tls_server_name)]
    ca, key, cert = (_read(file) if file else None for file in (access.tls_ca, access.tls_key, access.tls_cert))
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(ca, key, cert), options)


def metadata(access: Access) -> tuple[tuple[str, str], ...]:
    if not access.token_file:
        return ()
    token = _read(access.token_file).lstrip().partition(b"\n")[0].rstrip()
    if not re.fullmatch(rb"[!-~]+", token):
        raise ValueError(f"{os.fspath(access.token_file)} does not begin with a token, which is ASCII without blanks")
    return (("authorization", "Bearer " + token.decode()),)


def _read(file: File) -> bytes:
    return Path(file).read_bytes().removeprefix(codecs.BOM_UTF8)
