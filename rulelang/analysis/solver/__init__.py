"""Reasoning with z3, for what samples and enumeration leave open."""
