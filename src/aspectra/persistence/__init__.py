"""Model artifacts, their stored keys, and loading and saving."""
