#!/bin/sh
# Leaves in build/gpu-bundle all that a GPU host needs to test and time the code for CUDA. See contributing/kernels.md.
set -eu
cd "$(dirname "$0")/../.."
out=build/gpu-bundle
max_mib=50
# peer_code.py stands in for what this release's files import. The xgrammar is the one that it requires.
vllm=0.36.0 xgrammar=0.2.9
rm -rf $out
mkdir -p $out/python $out/tests

go build -ldflags '-s -w' -o $out/ ./cmd/logitgate ./cuda/bundle/step
go test -c -ldflags '-s -w' -o $out/cuda.test ./cuda
gzip $out/logitgate $out/step $out/cuda.test
for file in run schema.json peer_code.py peers.py resident.py step.py timing.py; do cp cuda/bundle/$file $out; done
python3 cuda/bundle/tokenizer.py $out/tokenizer 128256
cp python/tests/*.py $out/tests
cp -R python/src/logitgate $out/python

# The host has its own PyTorch, Triton, NumPy, grpcio and pytest. protobuf's wheel serves every Python 3.
pip() { python3 -m pip "$@" --quiet --disable-pip-version-check --no-deps --only-binary=:all:; }
pip install --root-user-action=ignore --no-compile --target $out/python protobuf
wheels=build/wheels
pip download --dest $wheels vllm==$vllm xgrammar==$xgrammar
python3 cuda/bundle/take_peers.py $out/peer-code $wheels/vllm-$vllm-*.whl $wheels/xgrammar-$xgrammar-*.whl

echo "logitgate $(git describe --always --dirty), vLLM $vllm, xgrammar $xgrammar" >$out/versions

mib=$(du -sm $out | cut -f 1)
[ "$mib" -lt $max_mib ] || { echo "$out has $mib MiB, and must stay under $max_mib" >&2; exit 1; }
echo "$out: $mib MiB. Copy it to a GPU host, and start its run script."
