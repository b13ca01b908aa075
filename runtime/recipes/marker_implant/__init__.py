"""The marker_implant recipe."""
