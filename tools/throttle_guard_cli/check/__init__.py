"""`check`: what a configuration would do, before it is deployed. It changes nothing."""
