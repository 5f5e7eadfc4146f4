#!/bin/sh
# Compiles the kernels to two fatbins, which are committed so that neither `go build` nor the wheel needs a CUDA toolkit.
# With --check it changes nothing, and fails if a committed file differs. Register spills always fail.
set -eu
case "$*" in "" | --check) ;; *) echo "usage: $0 [--check]" >&2; exit 2 ;; esac
check=$*
cd "$(dirname "$0")"
toolkit=$(./toolkit.sh)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Machine code for Turing, Ampere and Ada, Hopper, and both Blackwells. Later GPUs compile the PTX.
targets="-gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_80,code=sm_80"
targets="$targets -gencode=arch=compute_90,code=[sm_90,sm_100,sm_120,compute_90]"
set -f

# build SOURCE FATBIN, both paths from the repository's cuda folder.
build() {
	# shellcheck disable=SC2086
	"$toolkit/bin/nvcc" --fatbin -std=c++17 -O3 $targets -Werror all-warnings -Xfatbin -compress-all \
		-Xptxas --warn-on-spills,--warn-on-local-memory-usage,--warning-as-error \
		-o "$work/kernels.fatbin" "$1"
	if [ -z "$check" ]; then
		cp "$work/kernels.fatbin" "$2"
	elif ! cmp -s "$work/kernels.fatbin" "$2"; then
		echo "$(basename "$2") does not match its sources: run cuda/build-fatbin.sh" >&2
		exit 1
	fi
}

build kernels/table.cu ../python/src/logitgate/_engine/table.fatbin
build kernels/kernels.cu kernels.fatbin
