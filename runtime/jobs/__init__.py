"""The run store, and what starts jobs."""
