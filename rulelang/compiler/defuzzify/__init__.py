"""Defuzzifiers as units: the closed forms, and one general method."""
