"""Holds rss.lark. Without this file, an editable install does not find the folder."""
