"""What a call, a run, a failure and an alert are. Pure: no I/O, clock, SQL or markup."""
