"""Providers' request and reply shapes. Nothing here imports an SDK or makes a call: see docs/formats.md."""

from rsshost.formats import anthropic, openai_chat, openai_responses

__all__ = ["anthropic", "openai_chat", "openai_responses"]
