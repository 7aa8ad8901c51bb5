"""Request bodies in which one list or object of the OpenAPI document is made huge."""

import json
from dataclasses import dataclass
from typing import Any

from plurisk.core.untrusted_json import bulk_of

_HERE = "the huge part"
_PLAIN = {"string": "age", "integer": 1, "number": 1.0, "boolean": True, "null": None}


@dataclass(frozen=True)
class Place:
    """`body` has `_HERE` at `pointer`, where a list or an object goes, of which `item` could be one."""

    method: str
    path: str
    pointer: str
    body: Any
    is_list: bool
    item: Any

    def bodies(self, values: int, known: dict[str, Any]):
        """With items of each kind, up to so many values. `known` has real values for fields at the top."""
        body = self.body
        if isinstance(body, dict):
            body = body | {
                key: one
                for key, one in known.items()
                if body.get(key, _HERE) != _HERE and key in body and not self.pointer.startswith(f"/{key}")
            }
        around = json.dumps(body)
        for item in dict.fromkeys(json.dumps(one, separators=(",", ":")) for one in (1, [], {}, self.item)):
            count = values * 1000 // (bulk_of(self._part(item, 1000).encode()).values + 20)
            count = min(count, 9_900 * 1000 * 1000 // len(self._part(item, 1000)) * 3 // 4)
            yield item, around.replace(json.dumps(_HERE), self._part(item, count)).encode()

    def _part(self, item: str, count: int) -> str:
        if self.is_list:
            return f"[{','.join([item] * count)}]"
        return "{" + ",".join(f'"k{k}":{item}' for k in range(count)) + "}"


def places(document):
    """Each list and object once, in the first request that can hold it."""
    seen = set()

    def resolved(schema):
        return (
            document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
            if "$ref" in schema
            else schema
        )

    def example(schema, depth=0):
        schema = resolved(schema)
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return example(choices[0], depth + 1)
        if "const" in schema or "enum" in schema:
            return schema.get("const", schema.get("enum", [None])[0])
        if schema.get("type") == "array":
            items = schema.get("prefixItems") or [schema.get("items", {})] * schema.get("minItems", 0)
            return [example(one, depth + 1) for one in items]
        if schema.get("type") == "object":
            own = schema.get("properties", {}).items()
            return {
                k: example(v, depth + 1) for k, v in own if k in schema.get("required", ()) or "const" in v
            }
        return _PLAIN.get(schema.get("type"), 1)

    def within(schema, pointer, put):
        if id(schema := resolved(schema)) in seen:
            return
        seen.add(id(schema))
        for choice in schema.get("anyOf") or schema.get("oneOf") or ():
            yield from within(choice, pointer, put)
        if schema.get("type") == "array":
            item = schema.get("items") or schema.get("prefixItems", [{}])[0]
            yield pointer, put(_HERE), True, example(item)
            yield from within(item, f"{pointer}/0", lambda part: put([part]))
        elif schema.get("type") == "object":
            item = [*schema.get("patternProperties", {}).values(), schema.get("additionalProperties")][0]
            item = item if isinstance(item, dict) else {}
            yield pointer, put(_HERE), False, example(item)
            yield from within(item, f"{pointer}/age", lambda part: put({"age": part}))
            for name, field in schema.get("properties", {}).items():
                yield from within(
                    field, f"{pointer}/{name}", lambda part, name=name: put(example(schema) | {name: part})
                )

    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if own := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                for found in within(own["schema"], "", lambda part: part):
                    yield Place(method.upper(), path, *found)
