"""The CI services that flipgate works with. No other code uses the network."""
