"""What every layer uses: files, limits, arrays, and arithmetic on plain floats."""
