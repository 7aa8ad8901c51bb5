"""What a request adds to the log. This is all that an answer waits for."""

import secrets
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import Row as Columns

from plurisk.core.errors import InputError
from plurisk.core.tables.table import folded
from plurisk.core.values import Row
from plurisk.core.wording import counted
from plurisk.schemas.monitoring import Logging
from plurisk.schemas.predictions import Prediction
from plurisk.serving.targets import Served


def entries_of(
    alias: Columns[Any],
    target: Served,
    request: Logging,
    rows: Sequence[Row | None],
    predictions: Sequence[Prediction],
) -> list[dict[str, Any]]:
    """Nothing unless the alias logs. It is checked either way, so that turning that on breaks nobody."""
    for name, given in (("references", request.references), ("at", request.at)):
        if isinstance(given, list) and len(given) != len(rows):
            detail = f"There are {len(given):,} for {counted(len(rows), 'prediction')}. Give one for each."
            raise InputError(detail, f"/{name}")
    if not alias.log:
        return []
    references = request.references or [secrets.token_hex(16) for _ in rows]
    if isinstance(request.at, list):
        moments = [*map(datetime.timestamp, request.at)]
    else:
        moments = [request.at.timestamp() if request.at else time.time()] * len(rows)
    names = {*target.names, *orjson.loads(alias.shadow_columns)}
    own = {
        "workspace": alias.workspace,
        "alias": alias.name,
        "target_id": target.id,
        "shadow_id": alias.shadow_id or "",
    }
    return [
        own
        | {"reference": reference, "at": at, "answer": answer.model_dump_json().encode()}
        | {"features": orjson.dumps(row and _only(row, names))}
        for reference, at, row, answer in zip(references, moments, rows, predictions, strict=True)
    ]


def _only(row: Row, names: set[str]) -> Row:
    """Whatever else was sent, such as a name, is not kept."""
    if row.keys() >= names:
        return {name: cell for name, cell in row.items() if name in names}
    wanted = {*map(folded, names)}
    return {name: cell for name, cell in row.items() if folded(name) in wanted}
