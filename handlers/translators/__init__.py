"""Foreign formats, turned into the events of `POST /v1/events`."""
