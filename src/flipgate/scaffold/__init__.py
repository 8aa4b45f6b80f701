"""What `flipgate init` writes: a config, and a workflow or pipeline, fitted to a repository and its results."""
