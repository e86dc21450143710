"""Labels and names from an OpenAI-compatible chat endpoint. `client.py` alone imports the `llm` extra."""
