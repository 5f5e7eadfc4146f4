"""What the benchmarks, and the tests against other engines, have in common. They put bench/ on PYTHONPATH for it.

- `corpus` reads the public corpora, and needs only the standard library
- `tokens` splits texts with the corpora's Llama 3.1 tokenizer
- `peers` has one adapter for each other engine
- `sidecar` starts logitgate for a benchmark
"""
