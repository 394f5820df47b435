"""The attribute names of each tracing convention and framework.

To add a framework, write a `Convention` here (`CREWAI` is a short one) and list it in `reading.py`.
Then add a program to `tests/stacks/programs/`, and record it with `tests/stacks/record.py`.
"""
