"""Models to and from other tools. Each module imports its tool only when it is called."""
