"""What is worth telling a person: issues, alerts, silence, and what may ring."""
