"""How often each gate blocks an unchanged system, and how often a worse one. See docs/calibration.md."""
