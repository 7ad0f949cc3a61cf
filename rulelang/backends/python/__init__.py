"""The interpreter, which needs no compiling and so answers first."""
