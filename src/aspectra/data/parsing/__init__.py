"""Parsers for cell values: text, ratings and dates."""
