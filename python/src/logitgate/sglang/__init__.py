"""The plugin for SGLang, which loads it by itself. `_hooks` lists every place at which it attaches.

SGLang asks each request's grammar to fill its row of a bitmask, and its reasoning wrapper edits those rows. Our
"bitmask" is a `Masks`, which only notes what was asked. When SGLang applies it, the `Stepper` takes one step of the
sidecar for all rows, and masks the logits from a table on their device.

Each tensor-parallel rank runs its own scheduler, and all must decide alike. So only the first asks the sidecar, and
`Ranks` gives its answers, failures too, to the others.
"""
