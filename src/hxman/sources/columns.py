"""Which of a table's columns hold the image, the text, the labels and the key."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hxman.messages.errors import HxmanError, one_of
from hxman.util.text import normal

# A role's later names count only in a table that has none of its earlier ones.
_USUAL_NAMES = {
    "image": [
        """images img imagepath imagefile imagename imagefilename imgpath file filename filepath
        path photo picture 图片 图像 照片 文件名 路径""",
        "files filenames imagefiles imagepaths photos pictures",
        "imagesrc imageurl imageurls imagelink imgsrc imgurl photourl",
        "url",
        "video videopath audio audiopath",
    ],
    "text": [
        "texts caption captions description title sentence prompt alt 文本 描述 标题 说明",
        "tags",
    ],
    "labels": [],
    "key": [],
}


@dataclass(frozen=True)
class Columns:
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The user's own names, by role."""

    def __post_init__(self) -> None:
        for role in self.chosen:
            one_of("role of a column", role, _USUAL_NAMES)

    def missing(self, names: Iterable[str]) -> list[str]:
        """The roles that these names leave unfilled, of image, text and the chosen ones."""
        names = list(names)
        roles = dict.fromkeys(("image", "text", *self.chosen))
        return [role for role in roles if not self._fitting(role, names)]

    def check(self, where: object, missing: list[str]) -> None:
        """A table can do without texts, unless their column was chosen."""
        if any(role == "image" or role in self.chosen for role in missing):
            if "image" not in missing and "text" not in self.chosen:
                missing = [role for role in missing if role != "text"]
            named = " or ".join(repr(self.chosen.get(role, role)) for role in missing)
            raise HxmanError(
                f"{where} has no {named} column; call the columns image and text, "
                f"or name yours with --column {missing[0]}=NAME."
            )

    def by_role(self, path: Path, names: list[str]) -> dict[str, str]:
        found = {}
        for role in _USUAL_NAMES:
            if len(fitting := self._fitting(role, names)) > 1:
                raise HxmanError(
                    f"In {path}, both {fitting[0]!r} and {fitting[1]!r} could be the {role}; "
                    f"choose with --column {role}=NAME."
                )
            if fitting:
                found[role] = fitting[0]
        return found

    def _fitting(self, role: str, names: list[str]) -> list[str]:
        chosen = {role: normal(name).lower() for role, name in self.chosen.items()}
        if role == "key" and role not in chosen:  # A column of that name may mean anything.
            return []
        exact = [name for name in names if name.lower() == chosen.get(role, role)]
        if exact or role in chosen:
            return exact[:1]
        taken = {name for role, name in chosen.items() if role != "key"}
        free = {n: re.sub(r"[\s_-]", "", n.lower()) for n in names if n.lower() not in taken}
        for usual in (set(rank.split()) for rank in _USUAL_NAMES[role]):
            if fitting := [name for name, plain in free.items() if plain in usual]:
                return fitting
        return []
