#!/bin/sh
# Builds the emulated CUDA driver as OUTDIR/libcuda.so.1. It needs only a C++17 compiler.
# Under another NAME, a process can load it and still find the real driver, or none, as libcuda.so.1.
set -eu
[ $# -eq 1 ] || [ $# -eq 2 ] || { echo "usage: $0 OUTDIR [NAME]" >&2; exit 2; }
name=${2:-libcuda.so.1}
here=$(dirname "$0")
mkdir -p "$1"
# Fortified longjmp and shadow stacks (where a compiler turns them on) forbid a jump to another fiber's stack.
# The alignment check stands in for the GPU's misaligned-address fault.
"${CXX:-c++}" -std=c++17 -O2 -g1 -shared -fPIC -fvisibility=hidden -pthread \
	-Wall -Wextra -Wno-unknown-pragmas -fno-strict-aliasing -ffp-contract=off \
	-U_FORTIFY_SOURCE -fcf-protection=none -fsanitize=alignment -fsanitize-undefined-trap-on-error \
	-Wl,-soname,"$name" -Wl,-z,nodelete -o "$1/$name.$$" "$here"/*.cpp
mv "$1/$name.$$" "$1/$name"
