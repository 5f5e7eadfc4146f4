#!/usr/bin/env bash
# Writes the Python messages of the protocol. Needs uv on PATH.
set -euo pipefail
cd "$(dirname "$0")"

# The last protoc whose output has no runtime version check, so one copy loads under protobuf 4.25 and
# everything later. An engine's environment chooses the protobuf version, and we must not move it.
uv tool run --quiet --python '>=3.10,<3.13' --from grpcio-tools==1.62.3 \
  python -m grpc_tools.protoc -I ../proto --python_out=src --pyi_out=src logitgate/v1/{logitgate,receipt}.proto
