"""Report in, text out: terminal, Markdown, HTML and JSON."""
