"""The real coding agents, run offline against a scripted model: see `make test-agents`.

They are installed into ~/.cache/calldebug/coding-agents, or into CODING_AGENTS.
"""
