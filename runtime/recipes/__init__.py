"""Recipes: experiments that expc can run without a script from the user."""
