"""The HTTP server for a trained model. It requires the `serve` extra."""
