"""YAML -> located spec -> checked -> frozen plan -> files."""
