"""The search for equally good models, and what is measured across them."""
