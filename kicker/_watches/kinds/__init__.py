"""One file for each kind of watch: its definition, and its probe."""
