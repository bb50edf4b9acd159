"""Which of a table's columns hold the image, the text, the labels and the key."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, notice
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
    """Finds the column for each role, by the user's choice or else by its usual names."""

    chosen: Mapping[str, str] = field(default_factory=dict)
    """The user's own names, by role."""

    def __post_init__(self) -> None:
        for role in self.chosen:
            if role not in _USUAL_NAMES:
                raise HxmanError("table_column.unknown_role", role=role)

    def missing(self, names: Iterable[str]) -> list[str]:
        """Return the roles that these names leave unfilled, of image, text and the chosen ones."""
        names = list(names)
        roles = dict.fromkeys(("image", "text", *self.chosen))
        return [role for role in roles if not self._fitting(role, names)]

    def check(self, where: Path | Notice, missing: list[str]) -> None:
        """Refuse a table that lacks its image column or a chosen one. It can do without texts."""
        required = [role for role in missing if role == "image" or role in self.chosen]
        if not required:
            return
        # With no image column either, the header may be absent altogether, so all are named.
        roles = missing if "image" in missing else required
        *earlier, last = [repr(self.chosen.get(role, role)) for role in roles]
        names: Notice | str = last
        for name in reversed(earlier):
            names = notice("table_column.either", first=name, second=names)
        raise HxmanError("table_column.missing", where=where, names=names, role=roles[0])

    def by_role(self, path: Path, names: list[str]) -> dict[str, str]:
        """Return the name that fills each role, and refuse a role that two could fill."""
        found = {}
        for role in _USUAL_NAMES:
            fitting = self._fitting(role, names)
            if len(fitting) > 1:
                raise HxmanError(
                    "table_column.ambiguous",
                    path=path,
                    first=fitting[0],
                    second=fitting[1],
                    role=role,
                )
            if fitting:
                found[role] = fitting[0]
        return found

    def _fitting(self, role: str, names: list[str]) -> list[str]:
        """Return the names that fit a role best."""
        chosen = {role: normal(name).lower() for role, name in self.chosen.items()}
        if role == "key" and role not in chosen:  # A column of that name may mean anything.
            return []
        exact = [name for name in names if name.lower() == chosen.get(role, role)]
        if exact or role in chosen:
            return exact[:1]
        taken = {name for role, name in chosen.items() if role != "key"}
        free = [name for name in names if name.lower() not in taken]
        run_together = {name: re.sub(r"[\s_-]", "", name.lower()) for name in free}
        for rank in _USUAL_NAMES[role]:
            usual = set(rank.split())
            if fitting := [name for name, plain in run_together.items() if plain in usual]:
                return fitting
        return []
