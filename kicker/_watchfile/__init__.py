"""Watch files: definitions as YAML that people type."""
