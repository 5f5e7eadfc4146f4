#!/bin/sh
# Compiles the kernels to cuda/kernels.fatbin, which is committed so that `go build` needs no CUDA toolkit.
# With --check it changes nothing, and fails if the committed file differs. Register spills always fail.
set -eu
case "$*" in "" | --check) ;; *) echo "usage: $0 [--check]" >&2; exit 2 ;; esac
cd "$(dirname "$0")"
toolkit=$(./toolkit.sh)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Machine code for Turing, Ampere and Ada, Hopper, and both Blackwells. Later GPUs compile the PTX.
targets="-gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_80,code=sm_80"
targets="$targets -gencode=arch=compute_90,code=[sm_90,sm_100,sm_120,compute_90]"
set -f
# shellcheck disable=SC2086
"$toolkit/bin/nvcc" --fatbin -std=c++17 -O3 $targets -Werror all-warnings -Xfatbin -compress-all \
	-Xptxas --warn-on-spills,--warn-on-local-memory-usage,--warning-as-error \
	-o "$work/kernels.fatbin" kernels/kernels.cu

if [ $# -eq 0 ]; then
	cp "$work/kernels.fatbin" kernels.fatbin
elif ! cmp -s "$work/kernels.fatbin" kernels.fatbin; then
	echo "cuda/kernels.fatbin does not match its sources: run cuda/build-fatbin.sh" >&2
	exit 1
fi
