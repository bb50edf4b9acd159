"""Writing annotations as XMP sidecars, which other photo managers read."""

from pathlib import Path, PurePath
from typing import Any
from xml.parsers.expat import ExpatError

from defusedxml import minidom

from hxman.core.items import Item
from hxman.index.view import IndexView
from hxman.media import suffixes
from hxman.media.metadata.xmp import OWN_NAMESPACE
from hxman.messages.notices import warn
from hxman.schema.conditions import beginning
from hxman.schema.terms import ANNOTATED
from hxman.util.files import replace_file

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NAMESPACES = {
    "rdf": _RDF,
    "dc": "http://purl.org/dc/elements/1.1/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmpDM": "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
    "hxman": OWN_NAMESPACE + "/",
}
_DATES = "exif:DateTimeOriginal", "photoshop:DateCreated"
_EXPORTED_DATE = "hxman:Taken"
_READ_AND_WRITE = 0o666
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF}"/></x:xmpmeta>'.encode()


def write_sidecars(view: IndexView, folder: Path | None) -> int:
    """Write a sidecar for each annotated file, beside it or in a folder. Returns how many."""
    written = 0
    for item in view.find(beginning(ANNOTATED)):
        if item.file is None or item.kind == "text":
            continue
        sidecar = _in_folder(folder, item) if folder else _beside(item.file)
        try:
            # Whoever may read the photo may read its sidecar, such as a manager on a NAS.
            model = next((file for file in (sidecar, item.file) if file.exists()), None)
            mode = model.stat().st_mode & _READ_AND_WRITE if model else None
            _write(sidecar, _properties_of(item))
            if mode:
                sidecar.chmod(mode)
            written += 1
        except (OSError, ExpatError, ValueError) as error:
            warn("sidecar.not_written", path=sidecar, reason=getattr(error, "strerror", error))
    return written


def _beside(file: Path) -> Path:
    """Lightroom looks only for a.xmp beside a.nef, and most other programs for a.nef.xmp."""
    short = file.with_suffix(".xmp")
    if suffixes.type_of(file).reader == "raw" and short.exists():
        return short
    return file.with_name(file.name + ".xmp")


def _in_folder(folder: Path, item: Item) -> Path:
    """It repeats the file's whole path, since two sources may have the same name."""
    assert item.file
    return folder.joinpath(*PurePath(f"{item.file}.xmp").parts[1:])


def _properties_of(item: Item) -> dict[str, str | tuple[str, ...]]:
    """Return only what the user has changed, so that the rest of a sidecar stays as it is."""
    said = item.annotations
    assert said
    properties: dict[str, str | tuple[str, ...]] = {}
    if said.added_keywords or said.removed_keywords:
        properties["dc:subject"] = item.keywords
    if said.taken:
        properties |= dict.fromkeys([*_DATES, _EXPORTED_DATE], said.taken)
    if said.favourite is not None:
        properties["xmpDM:good"] = str(said.favourite)
    if said.hidden is not None:
        properties["hxman:Hidden"] = str(said.hidden)
    return properties


def _write(sidecar: Path, properties: dict[str, str | tuple[str, ...]]) -> None:
    """Put properties into a sidecar, and keep all else that another program has written there."""
    exists = sidecar.exists()
    document = minidom.parseString(sidecar.read_bytes().strip(b"\0 \t\r\n") if exists else _EMPTY)
    roots = document.getElementsByTagNameNS(_RDF, "RDF")
    if not roots:
        raise ValueError("it is no XMP")
    descriptions = [child for child in roots[0].childNodes if child.localName == "Description"]
    for description in descriptions:
        _remove_exported_date(description)
        for name in properties:
            _remove(description, name)
        if _is_ours_and_empty(description):
            roots[0].removeChild(description)
    about = descriptions[0].getAttributeNS(_RDF, "about") if descriptions else ""
    roots[0].appendChild(_description(document, about, properties))
    replace_file(sidecar, document.toxml("utf-8"))


def _is_ours_and_empty(description: Any) -> bool:
    """Another program may have rewritten it, with its own properties as attributes."""
    names = description.attributes.keys()
    has_properties = any(name != "rdf:about" and not name.startswith("xmlns:") for name in names)
    return "xmlns:hxman" in names and not (has_properties or description.childNodes)


def _remove_exported_date(description: Any) -> None:
    """The user may have taken the correction back. One made by another program since then stays."""
    if exported := _value(description, _EXPORTED_DATE):
        for name in (*_DATES, _EXPORTED_DATE):
            if _value(description, name) == exported:
                _remove(description, name)


def _value(description: Any, name: str) -> str:
    prefix, local = name.split(":")
    elements = description.getElementsByTagNameNS(_NAMESPACES[prefix], local)
    texts = [node.nodeValue for element in elements for node in element.childNodes]
    return str(texts[0] if texts else description.getAttributeNS(_NAMESPACES[prefix], local))


def _remove(description: Any, name: str) -> None:
    prefix, local = name.split(":")
    if description.hasAttributeNS(_NAMESPACES[prefix], local):
        description.removeAttributeNS(_NAMESPACES[prefix], local)
    for child in list(description.childNodes):
        if (child.namespaceURI, child.localName) == (_NAMESPACES[prefix], local):
            description.removeChild(child)


def _description(document: Any, about: str, properties: dict[str, str | tuple[str, ...]]) -> Any:
    def element(name: str, parent: Any) -> Any:
        return parent.appendChild(document.createElement(name))

    description = document.createElement("rdf:Description")
    description.setAttribute("rdf:about", about)
    for prefix, namespace in _NAMESPACES.items():
        description.setAttribute(f"xmlns:{prefix}", namespace)
    for name, value in properties.items():
        holder = element(name, description)
        if isinstance(value, str):
            holder.appendChild(document.createTextNode(value))
            continue
        bag = element("rdf:Bag", holder)
        for member in value:
            element("rdf:li", bag).appendChild(document.createTextNode(member))
    return description
