"""GitLab as a host: what `flipgate gitlab` and `flipgate run --host gitlab` ask of it."""
