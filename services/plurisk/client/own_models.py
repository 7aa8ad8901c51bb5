"""A file that holds a model, as the `model` of a request."""

import base64
import json
import os
from pathlib import Path
from typing import Any, Literal

from plurisk.client.errors import ClientError

FileFamily = Literal["equation", "xgboost_file", "archive"]


def model_in_file(file: str | os.PathLike[str], family: FileFamily) -> dict[str, Any]:
    path = Path(file).expanduser()
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ClientError(f"'{path}' can't be read: {error.strerror}.") from None
    if family == "archive":
        return {"family": family, "content": base64.b64encode(data).decode()}
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise ClientError(
            f"'{path}' holds no JSON object. Pickles and XGBoost's binary formats are never read."
        )
    # As text, since XGBoost may write NaN, which a request's JSON can't hold.
    return (content if family == "equation" else {"content": json.dumps(content, separators=(",", ":"))}) | {
        "family": family
    }
