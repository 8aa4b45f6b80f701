"""The GitHub Action: the only code that knows GitHub."""
