"""The parts of the rule of `flipgate run`. The rule itself is ../rounds.py."""
