"""What is known of OpenTelemetry traces that are still arriving."""
