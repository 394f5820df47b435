"""Calls, runs, failures and alerts, with no I/O, clock, SQL or markup."""
