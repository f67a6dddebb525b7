"""The data that the guard works with: what it reads from AWS, what it stores, and what it decides."""
