"""A release gate for LLM evals that tells regressions from noise."""
