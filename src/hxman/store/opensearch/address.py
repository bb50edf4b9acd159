"""What a collection's URL says. No refusal repeats it, for it might hold a password."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from hxman.messages.errors import HxmanError, whole_number

_USES_TLS = {"opensearch": False, "opensearch+https": True}
_FORM = "write opensearch://HOST:9200/NAME, or opensearch+https:// for TLS"
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,199}")  # No dot: NAME.* are its other indices.
_LAYOUT_RANGES = {"shards": (1, 1024), "replicas": (0, 16)}


@dataclass(frozen=True)
class Address:
    scheme: str
    nodes: tuple[tuple[str, int], ...]
    name: str
    layout: dict[str, int]
    """The shards and replicas that it asks for."""

    @staticmethod
    def parse(url: str) -> "Address":
        if "@" in url:
            raise HxmanError(
                "A URL is shown and logged, so it takes no credentials; "
                "set HXMAN_OPENSEARCH_USER and HXMAN_OPENSEARCH_PASSWORD."
            )
        try:
            scheme, nodes, path, query = _split(url.strip())
        except ValueError:
            raise HxmanError(f"That is no collection's URL; {_FORM}.") from None
        if not _NAME.fullmatch(name := path.strip("/")):
            raise HxmanError(
                "End the URL with /NAME, in up to 200 of a-z, 0-9, - and _, with no capitals."
            )
        return Address(scheme, nodes, name, _layout(query))

    @property
    def uses_tls(self) -> bool:
        return _USES_TLS[self.scheme]

    @property
    def hosts(self) -> str:
        return ",".join(f"{f'[{host}]' if ':' in host else host}:{p}" for host, p in self.nodes)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.hosts}/{self.name}"


def _split(url: str) -> tuple[str, tuple[tuple[str, int], ...], str, str]:
    parts = re.fullmatch(r"([\w+]+)://([^/?]+)([^?]*)\??(.*)", url)
    if not parts or parts[1].lower() not in _USES_TLS:
        raise ValueError
    nodes = [urlsplit(f"//{node.strip()}") for node in parts[2].split(",")]
    if not all(node.hostname for node in nodes):
        raise ValueError
    found = tuple((str(node.hostname), node.port or 9200) for node in nodes)
    return parts[1].lower(), found, parts[3], parts[4]


def _layout(query: str) -> dict[str, int]:
    given = dict(parse_qsl(query, keep_blank_values=True))
    if not all(name in _LAYOUT_RANGES and n.isdecimal() for name, n in given.items()):
        raise HxmanError("After its ?, the URL takes only shards=N and replicas=N, joined by &.")
    return {name: whole_number(name, int(n), *_LAYOUT_RANGES[name]) for name, n in given.items()}
