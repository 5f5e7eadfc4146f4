#!/bin/sh
# Builds build/lib/libtokenizers.a, which `go build -tags tokenizers` links,
# from the Rust source in the Go module that go.mod pins.
# Given a Rust target, it builds build/lib/TARGET/libtokenizers.a.
set -eu
cd "$(dirname "$0")/.."
target=${1:-}

module=github.com/daulet/tokenizers
go mod download "$module"
source=$(go list -m -f '{{.Dir}}' "$module")

work=${CARGO_TARGET_DIR:-build/tokenizers}
cargo build --release --locked --manifest-path "$source/Cargo.toml" --target-dir "$work" ${target:+--target "$target"}
mkdir -p "build/lib/$target"
cp "$work/$target/release/libtokenizers.a" "build/lib/$target"
