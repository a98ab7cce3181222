"""The warnings. The two that depend on the paths through a body are found in `ownership`."""
