"""A value as YAML: exact for files, readable and cut to size for a screen."""
