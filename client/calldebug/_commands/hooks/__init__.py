"""Coding agents' hooks: installing them, and running one."""
