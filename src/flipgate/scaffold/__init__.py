"""What `flipgate init` writes: a config and a workflow, fitted to a repository and its results."""
