"""What the LLM bill pays for, and why it changed."""
