"""What a replay starts from: the recordings, the rebuilt requests and the steps of each model."""
