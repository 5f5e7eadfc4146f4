"""The mask benchmark: logitgate beside other engines, on MaskBench with the Llama 3.1 tokenizer.

`ours` and `theirs` each give a Run for an engine, and `report` and `plot` turn the runs into tables and a picture.
`report.METHOD` says what is timed.
"""
