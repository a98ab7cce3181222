"""Loading and calling policies from Python."""
