"""Labels and a list's filters, as a query carries them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from plurisk.client.options import Filtering, Labels
from plurisk.client.transport import id_of


def label_query(labels: Labels | None) -> list[str] | None:
    if isinstance(labels, Mapping):
        return [f"{key}:{value}" if value != "" else key for key, value in labels.items()]
    return [labels] if isinstance(labels, str) else None if labels is None else list(labels)


def filter_query(filters: Filtering) -> dict[str, Any]:
    """A time without a zone is local, as it is elsewhere in Python. The service checks any other keyword."""
    query: dict[str, Any] = dict(filters)
    if (dataset := query.pop("dataset", None)) is not None:
        query["dataset_id"] = id_of(dataset)
    if "labels" in query:
        query["label"] = label_query(query.pop("labels"))
    if isinstance(after := query.get("created_after"), datetime):
        query["created_after"] = (after if after.tzinfo else after.astimezone()).isoformat()
    return query
