"""Checking a collection, and encoding again what it has lost."""

from dataclasses import dataclass, field

from hxman.collection import generations
from hxman.model.coding import BulkCoder
from hxman.model.model import Model
from hxman.store.protocol import Writer


@dataclass
class CheckReport:
    repaired: int = 0
    """How many items were damaged, and are whole again."""
    damaged: list[str] = field(default_factory=list)
    """Damaged images whose file is gone or has changed."""


def check_and_repair(writer: Writer, model: Model) -> CheckReport:
    damage = writer.check(generations.recoder(model) if model.can_recode(model) else None)
    report = CheckReport(damage.rebuilt_codes)
    for batch in generations.read_again(BulkCoder(model), damage.lost):
        whole = [(item, coded) for item, coded in batch if coded]
        if whole:
            writer.mend(*zip(*whole, strict=True))
        report.repaired += len(whole)
        report.damaged += [str(item.file) for item, coded in batch if not coded]
    return report
