"""Simulated AWS. Its physics, limits and prices take nothing from the guard, or a mistake would cancel itself out."""
