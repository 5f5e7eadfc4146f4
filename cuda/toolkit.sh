#!/bin/sh
# Prints the folder of the pinned CUDA toolkit, after installing it under build/ with micromamba if need be.
# nvcc 12.9's output is reproducible, and a 580 driver cannot compile the PTX of later releases.
set -eu
toolkit=$(cd "$(dirname "$0")/.." && pwd)/build/cuda-toolkit
if [ ! -e "$toolkit/installed" ]; then
	rm -rf "$toolkit"
	micromamba create --yes --quiet --prefix "$toolkit" --channel conda-forge cuda-version=12.9 \
		cuda-nvcc-tools=12.9.86 cuda-nvcc-dev_linux-64=12.9.86 cuda-nvvm-impl=12.9.86 cuda-cudart-dev cuda-driver-dev >&2
	touch "$toolkit/installed"
fi
echo "$toolkit"
