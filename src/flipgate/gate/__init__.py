"""Results, a floor, a policy and a context in; a report out. No I/O."""
