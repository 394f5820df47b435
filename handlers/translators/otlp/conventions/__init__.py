"""The attribute names of each tracing convention and framework."""
