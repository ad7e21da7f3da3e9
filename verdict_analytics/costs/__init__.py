"""LLM calls: their records, which records are the same call, and what each call cost."""
