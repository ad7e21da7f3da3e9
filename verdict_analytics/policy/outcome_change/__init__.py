"""Why a decision's outcomes shifted between two periods or versions."""
