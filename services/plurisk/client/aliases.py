"""Names that predict, whichever model they point at."""

from collections.abc import Iterator

import pandas as pd

from plurisk.client.frames import Patients
from plurisk.client.predictors import aligned, predictions_of
from plurisk.client.transport import Ref, Transport, id_of, parsed, path_of
from plurisk.schemas.aliases import Alias, AliasSummary

_PATH = "/v1/aliases"


class Aliases:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def put(self, name: str, target: Ref) -> Alias:
        """Create it, or move it to this model, set or study. Read the answer's `warnings`."""
        return parsed(
            self._transport.send("PUT", path_of(_PATH, name), json={"target_id": id_of(target)}), Alias
        )

    def get(self, name: str) -> Alias:
        return self._transport.get(path_of(_PATH, name), Alias)

    def list(self) -> Iterator[AliasSummary]:
        return self._transport.pages(_PATH, AliasSummary)

    def delete(self, name: str) -> None:
        self._transport.send("DELETE", path_of(_PATH, name))

    def predict(
        self, name: str, patients: Patients, threshold: float | None = None, *, force: bool = False
    ) -> pd.DataFrame:
        """The target's own columns, and `target_id`, which may change between rows if the alias moves."""
        path = path_of(_PATH, name, "predictions")
        return aligned(
            predictions_of(self._transport, path, patients, threshold=threshold, force=force), patients
        )
