"""One module per scene. Its docstring's first line is its title."""
