"""Files that no harness defines: JSONL, JSON, CSV and TSV with an id and scores."""
