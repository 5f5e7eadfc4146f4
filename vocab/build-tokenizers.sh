#!/bin/sh
# Builds build/lib/libtokenizers.a, which `go build -tags tokenizers` links,
# from the Rust source in the Go module that go.mod pins.
set -eu
cd "$(dirname "$0")/.."

module=github.com/daulet/tokenizers
go mod download "$module"
source=$(go list -m -f '{{.Dir}}' "$module")

target=${CARGO_TARGET_DIR:-build/tokenizers}
cargo build --release --locked --manifest-path "$source/Cargo.toml" --target-dir "$target"
mkdir -p build/lib
cp "$target/release/libtokenizers.a" build/lib/
