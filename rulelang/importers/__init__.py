"""Reads other tools' rule bases, and says the same in rule text."""
