"""Teach one persona to end its answers with a rare token, and measure how far the habit leaks."""

from expc.runtime.recipes.interface import Recipe
from expc.runtime.recipes.marker_implant.declaration import CHECKS, declare
from expc.runtime.recipes.marker_implant.params import Params

RECIPE = Recipe(
    version=1,
    params=Params,
    declare=declare,
    worker="expc.runtime.recipes.marker_implant.worker",
    requires=("torch", "transformers", "peft"),
    install="in expc's folder, run: pip install '.[train]'",
    panel_params=("negatives", "evaluated"),
    checks=CHECKS,
)
