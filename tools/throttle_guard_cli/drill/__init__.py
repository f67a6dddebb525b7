"""`drill`: proves a deployment by throttling tables of its own."""
