"""One reader for each eval harness. None imports the harness itself."""
