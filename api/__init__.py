"""A preregistration compiler for ML experiments."""
