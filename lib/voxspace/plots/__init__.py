"""Plot functions. Each takes an axis, returns it, and never saves."""
