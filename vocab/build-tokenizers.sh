#!/bin/sh
# Builds build/lib/libtokenizers.a, which `go build -tags tokenizers` links,
# from the Rust source in the Go module that go.mod pins.
set -eu
cd "$(dirname "$0")/.."

module=github.com/daulet/tokenizers
go mod download "$module"
source=$(go list -m -f '{{.Dir}}' "$module")

cargo build --release --locked --manifest-path "$source/Cargo.toml" --target-dir build/tokenizers
mkdir -p build/lib
cp build/tokenizers/release/libtokenizers.a build/lib/
