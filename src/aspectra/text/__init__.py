"""Tokenization, segmentation, vocabularies and batch packing."""
