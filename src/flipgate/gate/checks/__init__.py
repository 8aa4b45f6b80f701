"""A file for each family of findings: its codes, default levels, messages and remedies."""
