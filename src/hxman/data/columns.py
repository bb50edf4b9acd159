"""Which of a table's columns hold the image, the text and the labels."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hxman.errors import HxmanError, one_of

_USUAL_NAMES = {
    "image": """images img imagepath imagefile imagename imagefilename imgpath file filename
        filepath path photo picture 图片 图像 照片 文件名 路径""",
    "text": "texts caption captions description title tags sentence prompt alt 文本 描述 标题 说明",
    "labels": "",
}
_REQUIRED = "image", "text"


@dataclass(frozen=True)
class Columns:
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The user's own names, by role."""

    def __post_init__(self) -> None:
        for role in self.chosen:
            one_of("role of a column", role, _USUAL_NAMES)

    def missing(self, names: Iterable[str]) -> list[str]:
        """The roles that these names leave unfilled."""
        names = list(names)
        return [role for role in (*_REQUIRED, *self.chosen) if not self._fitting(role, names)]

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

    def explain_missing(self, where: object, roles: list[str]) -> HxmanError:
        named = " or ".join(dict.fromkeys(repr(self.chosen.get(role, role)) for role in roles))
        return HxmanError(
            f"{where} has no {named} column; call the columns image and text, "
            f"or name yours with --column {roles[0]}=NAME."
        )

    def _fitting(self, role: str, names: list[str]) -> list[str]:
        exact = [name for name in names if name.lower() == self.chosen.get(role, role).lower()]
        if exact or role in self.chosen:
            return exact[:1]
        usual, taken = _USUAL_NAMES[role].split(), {name.lower() for name in self.chosen.values()}
        free = [name for name in names if name.lower() not in taken]
        return [name for name in free if re.sub(r"[\s_-]", "", name.lower()) in usual]
