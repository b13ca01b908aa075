"""Figures shown beside a read. They are not registered, and never change a verdict."""

from expc.schemas.base import Model


class Noise(Model):
    """How the effect stands against the variation between seeds. Not registered."""
