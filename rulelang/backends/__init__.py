"""Ways to run a graph. Each knows units, and nothing of rules or domains."""
