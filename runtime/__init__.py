"""Everything that works from a frozen plan."""
