"""Rendering analysis results as one self-contained HTML page. This package computes no statistics."""
