"""Teachers, which turn text and aspects into soft labels."""
