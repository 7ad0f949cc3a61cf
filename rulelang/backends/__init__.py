"""Back ends: each runs or writes the graph of units, and knows nothing of the language."""
