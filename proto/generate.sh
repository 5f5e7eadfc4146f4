#!/bin/sh
# Lints the contract and regenerates its Go code, with pinned tools kept in build/proto. Needs Go and npm.
set -eu

cd "$(dirname "$0")"
tools="$PWD/../build/proto"

npm install --silent --no-audit --no-fund --prefix "$tools" @bufbuild/buf@1.76.0
GOBIN="$tools/bin" go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
GOBIN="$tools/bin" go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
PATH="$tools/bin:$tools/node_modules/.bin:$PATH"

buf lint
buf generate
