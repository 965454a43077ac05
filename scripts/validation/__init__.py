"""Real llm-compressor runs to hold fxfit against."""
