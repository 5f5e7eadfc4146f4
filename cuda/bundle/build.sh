#!/bin/sh
# Leaves in build/gpu-bundle all that a GPU host needs to test and time the CUDA device. See docs/gpu.md.
set -eu
cd "$(dirname "$0")/../.."
out=build/gpu-bundle
max_mib=50
rm -rf $out
mkdir -p $out/python

go build -ldflags '-s -w' -o $out/ ./cmd/logitgate ./cuda/bundle/step
go test -c -ldflags '-s -w' -o $out/cuda.test ./cuda
gzip $out/logitgate $out/step $out/cuda.test
cp cuda/bundle/run cuda/bundle/step.py cuda/bundle/peers.py cuda/bundle/schema.json $out
python3 cuda/bundle/tokenizer.py $out/tokenizer 128256

# The host has its own PyTorch, NumPy and grpcio. Of xgrammar only the kernels' sources are used, and protobuf's
# wheel serves every Python 3.
python3 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --target $out/python protobuf xgrammar
rm -f $out/python/xgrammar/*.so
cp -R python/src/logitgate $out/python

{
	echo "logitgate $(git describe --always --dirty)"
	find $out/python -maxdepth 1 -name 'xgrammar-*.dist-info' -exec basename {} .dist-info \;
} >$out/versions

mib=$(du -sm $out | cut -f 1)
[ "$mib" -lt $max_mib ] || { echo "$out has $mib MiB, and must stay under $max_mib" >&2; exit 1; }
echo "$out: $mib MiB. Copy it to a GPU host, and start its run script."
