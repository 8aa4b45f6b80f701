"""A checkout of the base that runs the base's own code, with the packages and secrets of the working tree."""
