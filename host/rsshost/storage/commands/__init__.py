"""The commands, a module for each subject. Importing a module declares its commands."""

from rsshost.storage.commands import compactions, events, maintenance, messages, progress, runs, sessions

__all__ = ["compactions", "events", "maintenance", "messages", "progress", "runs", "sessions"]
