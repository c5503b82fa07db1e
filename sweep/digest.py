"""Short, stable names for content."""

import hashlib
import json
from typing import Any


def canonical_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def short_hash(*contents: Any) -> str:
    """16 hex digits for bytes and contiguous arrays, taken end to end."""
    state = hashlib.sha256()
    for content in contents:
        state.update(content)
    return state.hexdigest()[:16]


def digest(*parts: Any) -> str:
    """16 hex digits for any mix of JSON values, bytes and contiguous arrays."""
    contents: list[bytes | memoryview] = []
    for part in parts:
        is_buffer = isinstance(part, bytes) or hasattr(part, "dtype")
        content = memoryview(part if is_buffer else canonical_json(part).encode())
        contents += content.nbytes.to_bytes(8), content
    return short_hash(*contents)
