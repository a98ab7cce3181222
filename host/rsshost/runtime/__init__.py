"""All that compiled code needs. It imports little, so that a cached policy starts fast."""
