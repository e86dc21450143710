"""Validated descriptions of aspects, scales and models. No I/O."""
