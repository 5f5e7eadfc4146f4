#!/bin/sh
# Runs the bundle that build.sh left, on the emulated driver. Arguments go to its run script.
set -eu
cd "$(dirname "$0")/../.."
cuda/emulator/build.sh build/emulator
CUDA_VISIBLE_DEVICES=0 LD_LIBRARY_PATH=$PWD/build/emulator exec build/gpu-bundle/run "$@"
