"""The OpenAPI description, completed with what FastAPI cannot know."""

from typing import Any

from hxman.server import schemas

_READ, _WRITE = '-H "Authorization: Bearer $TOKEN"', '-H "Authorization: Bearer $WRITE_TOKEN"'
_QUERY = '"parts": [{"text": "a dog"}]'
_EXAMPLES = {
    "get /api/search": f'{_READ} "$HXMAN/api/search?q=a+dog&k=5"',
    "post /api/search": f'{_READ} -F image=@dog.jpg -F k=5 "$HXMAN/api/search"',
    "post /api/searches": f"""{_READ} --json '{{"partial": true, "queries": [{{{_QUERY}}}]}}'""",
    "post /api/explain": f"""{_READ} --json '{{{_QUERY}, "item": 1}}'""",
    "post /api/uploads": f"{_READ} -F image=@dog.jpg",
    "get /api/uploads/{id}": f'{_READ} -o dog-small.jpg "$HXMAN/api/uploads/$UPLOAD"',
    "get /api/items/{id}/thumbnail": f'{_READ} -o small.jpg "$HXMAN/api/items/1/thumbnail"',
    "get /api/items/{id}/original": f'{_READ} -o original.jpg "$HXMAN/api/items/1/original"',
    "get /api/originals": f'{_READ} -o both.zip "$HXMAN/api/originals?id=1&id=2"',
    "put /api/keys/{key}": f"""{_WRITE} -X PUT -F image=@dog.jpg -F 'fields={{"price": 10.9}}'""",
    "delete /api/keys/{key}": f"{_WRITE} -X DELETE",
    "post /api/upsert": f"""{_WRITE} --json '{{"items": [{{"key": "B2", "text": "a mug"}}]}}'""",
    "post /api/delete": f"""{_WRITE} --json '{{"keys": ["B2"]}}'""",
    "post /api/sources": f"""{_WRITE} --json '{{"path": "photos"}}'""",
    "post /api/session": """--json "{\\"token\\": \\"$TOKEN\\"}" -c cookies.txt""",
    "get /api/health": "",
    "get /api/ready": "",
}
_SAMPLES = {"id": 1, "key": "A7", "month": "2024-06"}


def completed(description: dict[str, Any]) -> dict[str, Any]:
    components = description["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for theirs in "HTTPValidationError", "ValidationError":
        components["schemas"].pop(theirs, None)
    for own in schemas.Record, schemas.Records, schemas.KeyList:
        components["schemas"][own.__name__] = own.model_json_schema()
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
    for path, methods in description["paths"].items():
        for method, route in methods.items():
            route["responses"].pop("422", None)
            route["responses"]["default"] = {"description": "A refusal", "content": content}
            example = _EXAMPLES.get(f"{method} {path}", _READ)
            route["security"] = [{"token": []}] * ("Bearer" in example)
            if "$HXMAN" not in example:
                example += f' "$HXMAN{path.format(**_SAMPLES)}"'
            route["x-example"] = f"curl {example.strip()}"
    return description
