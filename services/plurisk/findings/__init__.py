"""What may be said of a result. Each file holds one kind of claim: its rule, beside its wording.

A claim is made only if the data support it, allowing for how many such claims were open. Every rule reads
stored results alone, so findings cost no refit.
"""
