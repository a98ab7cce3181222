"""Comparing RSS values as the conformance files write them."""

import json
import math


def tagged(value):
    """Plain data as JSON, with a one-key object for what JSON cannot hold."""
    match value:
        case bytes():
            return {"$bytes": value.hex()}
        case float() if not math.isfinite(value):
            return {"$float": "NaN" if math.isnan(value) else str(value)}
        case list():
            return [tagged(item) for item in value]
        case dict() if all(type(key) is str for key in value):
            return {key: tagged(item) for key, item in value.items()}
        case dict():
            return {"$map": [[tagged(key), tagged(item)] for key, item in value.items()]}
    return {"$callable": True} if callable(value) else value


def exact(data):
    """A text for tagged data in which 1, 1.0 and true differ, and the order of a map's entries does not."""

    def ordered(entries):
        return {"$map": sorted(entries["$map"], key=json.dumps)} if "$map" in entries else dict(sorted(entries.items()))

    return json.dumps(json.loads(json.dumps(data), object_hook=ordered))
