"""Running the eval on both arms, for as many rounds as the gate asks."""
