"""The evaluator behind `rss repl`."""
