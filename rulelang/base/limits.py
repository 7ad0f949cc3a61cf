"""Sizes past which rulelang refuses, all set above real use. docs/limits.md lists them."""

FILE_CHARACTERS = 50_000_000
NESTING = 100
USE_DEPTH = 50
USED_FILES = 1_000
PROBABILISTIC_CYCLE = 200
REPORTED_ERRORS = 200
