"""Rating and embedding on a Ray cluster."""
