"""The policies that ship with rsshost. Reach them through `rsshost.bundled`."""
