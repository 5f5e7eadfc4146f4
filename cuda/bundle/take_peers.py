"""Copies the few files of vLLM and xgrammar that the bundle times, with their licences, out of their wheels."""

import fnmatch
import sys
import zipfile

WANTED = (
    "vllm/v1/sample/ops/topk_topp_triton.py",
    "vllm/v1/worker/gpu/buffer_utils.py",
    "vllm/v1/worker/gpu/structured_outputs.py",
    "xgrammar/kernels/*",
    "*.dist-info/licenses/*",
)

if __name__ == "__main__":
    folder, *wheels = sys.argv[1:]
    for path in wheels:
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(folder, [name for pattern in WANTED for name in fnmatch.filter(wheel.namelist(), pattern)])
