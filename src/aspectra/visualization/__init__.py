"""Explanations and attention heat maps, rendered from Jinja templates."""
