"""Write a JSON value as YAML: exact for files, or readable and cut to size for a screen."""
