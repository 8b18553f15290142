"""Small tools that every layer uses: warnings, files, sizes, parameters and the thread state."""
