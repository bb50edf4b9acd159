"""The OpenAPI description, completed with what FastAPI cannot know."""

from typing import Any

from hxman.server.request_schemas import DeleteBody, ItemBody, UpsertBody

_READ = '-H "Authorization: Bearer $TOKEN"'
_WRITE = '-H "Authorization: Bearer $WRITE_TOKEN"'
_QUERY = '"parts": [{"text": "a dog"}]'
_CLICK = '{"query": "a dog", "key": "A7"}'
# The arguments for curl. A route that is not here needs only the token and its address.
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
    "get /api/sources": _WRITE,
    "delete /api/sources": f'{_WRITE} -X DELETE "$HXMAN/api/sources?path=old"',
    "delete /api/indexing": f"{_WRITE} -X DELETE",
    "post /api/annotations": f"""{_WRITE} --json '{{"ids": [1], "favourite": true}}'""",
    "get /api/shares": _WRITE,
    "post /api/shares": f"""{_WRITE} --json '{{"keyword": "Best of 2019"}}'""",
    "delete /api/shares/{share}": f"{_WRITE} -X DELETE",
    "get /api/duplicates": _WRITE,
    "get /api/missing": f'{_READ} "$HXMAN/api/missing?id=1&id=2"',
    "get /api/items/{id}/play": f'{_READ} -o film.mp4 "$HXMAN/api/items/$VIDEO/play"',
    "get /api/items/{id}/playback": f'{_READ} "$HXMAN/api/items/$VIDEO/playback"',
    "delete /api/session": f"{_READ} -X DELETE",
    "get /api/suggestions": f'{_READ} "$HXMAN/api/suggestions?q=do"',
    "patch /api/settings": f"""{_WRITE} -X PATCH --json '{{"public": ["price"]}}'""",
    "post /api/tokens": f"""{_WRITE} --json '{{"expires_in": 3600}}'""",
    "delete /api/tokens": f"{_WRITE} -X DELETE",
    "put /api/clicks": f"""{_WRITE} -X PUT --json '{{"clicks": [{_CLICK}]}}'""",
    "delete /api/clicks": f"{_WRITE} -X DELETE",
    "post /api/session": """--json "{\\"token\\": \\"$TOKEN\\"}" -c cookies.txt""",
    "get /api/health": "",
    "get /api/ready": "",
}
# What the examples put in the place of a path's parameters.
_SAMPLES = {"id": 1, "key": "A7", "month": "2024-06", "share": "$SHARE"}


def completed(description: dict[str, Any]) -> dict[str, Any]:
    """Add the token, the form of a refusal, the writes' bodies and an example of each route."""
    components = description["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    # FastAPI describes its own form of a 422, which this server never sends.
    components["schemas"].pop("HTTPValidationError", None)
    components["schemas"].pop("ValidationError", None)
    for body in ItemBody, UpsertBody, DeleteBody:
        components["schemas"][body.__name__] = body.model_json_schema()
    refusal = {"application/json": {"schema": {"$ref": "#/components/schemas/NoticeJson"}}}
    for path, methods in description["paths"].items():
        for method, route in methods.items():
            route["responses"].pop("422", None)
            route["responses"]["default"] = {"description": "A refusal", "content": refusal}
            example = _example(method, path)
            route["security"] = [{"token": []}] if "Bearer" in example else []
            route["x-example"] = example
    return description


def _example(method: str, path: str) -> str:
    arguments = _EXAMPLES.get(f"{method} {path}", _READ)
    if "$HXMAN" not in arguments:
        arguments += f' "$HXMAN{path.format(**_SAMPLES)}"'
    return f"curl {arguments.strip()}"
