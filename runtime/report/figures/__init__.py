"""Figures for any spec, each saved with the numbers that it plots."""
