"""One module for each `rss` command, with `configure(parser)` and `main(args)`. Its docstring is its help."""
