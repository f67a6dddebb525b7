"""All that is particular to global tables."""
