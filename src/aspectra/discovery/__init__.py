"""Keyword expansion and aspect proposals."""
