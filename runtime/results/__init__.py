"""Files -> labelled arrays."""
