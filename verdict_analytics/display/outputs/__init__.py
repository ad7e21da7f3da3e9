"""What a notebook cell's outputs hold, so that they stay readable when the notebook is shared or exported."""
