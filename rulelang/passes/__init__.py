"""Passes from graph to graph. Each keeps the values of the roots, bit for bit."""
