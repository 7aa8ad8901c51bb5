"""The search for a Rashomon set: random or by portfolio, and then its members."""
