"""Further training of a rater on sentences that people or an LLM have labelled with their opinions."""
