"""An alias's log: writing it, tallying it behind the answers, its outcomes, and what it shows."""
