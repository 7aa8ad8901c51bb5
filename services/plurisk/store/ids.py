"""Ids: a prefix, the time and 80 random bits. Sorting by id therefore sorts by age, which paging uses."""

import re
import secrets
import time

_ID = re.compile(r"[a-z]+_[0-9a-f]{34}")


def new_id(prefix: str) -> str:
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(10)}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None
