"""What a replay keeps, and the answers that it gives."""
