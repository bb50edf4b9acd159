"""Which of a table's columns hold the image, the text, the labels and the key."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, notice
from hxman.util.text import normal


@dataclass(frozen=True)
class Columns:
    """Finds the column for each role, by the user's choice or else by its usual names."""

    chosen: Mapping[str, str] = field(default_factory=dict)
    """The user's own names, by role."""

    usual_names: ClassVar[dict[str, list[str]]] = {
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
    """A role's later names count only in a table that has none of its earlier ones."""
    required: ClassVar[tuple[str, ...]] = ("image",)
    sought: ClassVar[tuple[str, ...]] = ("image", "text")
    """A line that fills all of these roles is surely the header."""
    only_if_chosen: ClassVar[tuple[str, ...]] = ("key",)
    """A column with the name of such a role may mean anything."""

    def __post_init__(self) -> None:
        for role in self.chosen:
            if role not in self.usual_names:
                *others, last = self.usual_names
                raise HxmanError(
                    "table_column.unknown_role", role=role, others=", ".join(others), last=last
                )

    def missing(self, names: Iterable[str]) -> list[str]:
        """Return the roles that these names leave unfilled, of the sought and the chosen ones."""
        names = list(names)
        roles = dict.fromkeys((*self.sought, *self.chosen))
        return [role for role in roles if not self._fitting(role, names)]

    def check(self, where: Path | Notice, missing: list[str]) -> None:
        """Refuse a table that lacks a required column or a chosen one."""
        lacking = [role for role in missing if role in self.required or role in self.chosen]
        if not lacking:
            return
        # Without the first column either, the header may be absent altogether, so all are named.
        roles = missing if self.required[0] in missing else lacking
        *earlier, last = [repr(self.chosen.get(role, role)) for role in roles]
        names: Notice | str = last
        for name in reversed(earlier):
            names = notice("table_column.either", first=name, second=names)
        raise self.refusal(where, names, roles[0])

    def refusal(self, where: Path | Notice, names: Notice | str, role: str) -> HxmanError:
        """Return the error for a table that lacks some columns."""
        return HxmanError("table_column.missing", where=where, names=names, role=role)

    def by_role(self, path: Path, names: list[str]) -> dict[str, str]:
        """Return the name that fills each role, and refuse a role that two could fill."""
        found = {}
        for role in self.usual_names:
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
        if role in self.only_if_chosen and role not in chosen:
            return []
        exact = [name for name in names if name.lower() == chosen.get(role, role)]
        if exact or role in chosen:
            return exact[:1]
        taken = {name for role, name in chosen.items() if role != "key"}
        free = [name for name in names if name.lower() not in taken]
        run_together = {name: re.sub(r"[\s_-]", "", name.lower()) for name in free}
        for rank in self.usual_names[role]:
            usual = set(rank.split())
            if fitting := [name for name, plain in run_together.items() if plain in usual]:
                return fitting
        return []
