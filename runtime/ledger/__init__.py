"""The hash-chained record of plans, launches and verdicts."""
