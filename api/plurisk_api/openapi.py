"""What the OpenAPI document says of all routes alike: the key, examples, and errors as problems."""

from typing import Any

from plurisk.core.explain.explained import AskedMethod
from plurisk.schemas.problems import Problem
from plurisk_api.examples import BODIES, RENAMINGS, UPLOADS
from plurisk_api.problems import MEDIA_TYPE

_ERRORS = {
    "400": "The request can't be read.",
    "401": "The key is missing, unknown, expired or revoked.",
    "403": "The key's role doesn't allow it, or it may not see rows.",
    "404": "This workspace has nothing with that id.",
    "409": "Others depend on it, the job hasn't ended, a repeated request's result was deleted, or a move "
    "would change what an alias's callers get.",
    "412": "If-Match or If-None-Match fails.",
    "413": "The body is past a limit.",
    "415": "The body is not JSON.",
    "422": "The request or its data can't be used. The detail names the cause.",
    "429": "The workspace has too many unfinished jobs. Wait for Retry-After seconds.",
    "503": "The database can't be reached.",
    "507": "The disk is full.",
}


def complete(document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    # An explanation holds its method as plain data, in the form in which it was asked for.
    schemas = components["schemas"]
    schemas["Explanation"]["properties"]["method"] = schemas["ExplanationRequest"]["properties"]["method"]
    del schemas[AskedMethod.__name__]
    content = {MEDIA_TYPE: {"schema": {"$ref": f"#/components/schemas/{Problem.__name__}"}}}
    for path, operations in document["paths"].items():
        if not path.startswith("/v1/"):
            continue
        for method, operation in operations.items():
            statuses = ["401", "403", "404", "422", "503", "507"]
            statuses += ["409"] if method == "delete" else []
            statuses += ["400", "413", "415"] if "requestBody" in operation else []
            statuses += ["409", "429"] if "202" in operation["responses"] else []
            statuses += (
                ["409"]
                if operation["operationId"] in ("put_alias", "undo_alias_move", "report_outcomes")
                else []
            )
            statuses += ["412"] * any(one["name"] == "If-Match" for one in operation.get("parameters", ()))
            operation["security"] = [{"key": []}]
            operation["responses"] |= {
                code: {"description": _ERRORS[code], "content": content} for code in sorted(statuses)
            }
            if body := operation.get("requestBody"):
                _add_examples(operation["operationId"], body)
    return document


def _add_examples(operation_id: str, body: dict[str, Any]) -> None:
    if operation_id == "upload_dataset":
        # First, so that the docs open on a file that can be sent as it stands.
        body["content"] = {"text/csv": {"schema": {"type": "string"}, "examples": UPLOADS}} | body["content"]
    elif operation_id.startswith("rename_"):
        body["content"]["application/json"]["examples"] = RENAMINGS
    elif operation_id in BODIES:
        body["content"]["application/json"]["examples"] = BODIES[operation_id]
