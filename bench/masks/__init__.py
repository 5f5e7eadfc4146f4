"""The mask benchmark: logitgate beside other engines, on MaskBench with the Llama 3.1 tokenizer."""
