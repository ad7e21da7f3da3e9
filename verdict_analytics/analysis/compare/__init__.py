"""What differs between two periods, two model versions or two sets of traces."""
