"""Durable sessions, messages, runs, events and compactions, reached through typed commands."""

from rsshost.storage.envelope import Envelope, records
from rsshost.storage.plan import PlanOutcome
from rsshost.storage.store import Storage

__all__ = ["Envelope", "PlanOutcome", "Storage", "records"]
