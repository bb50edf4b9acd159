"""An observer hears of each step, under a name that can be translated."""

import pytest

from hxman.messages.notices import notice
from hxman.util.progress import observed, track


@pytest.mark.parametrize(
    ("what", "code", "english"),
    [
        ("Sorting socks", "Sorting socks", "Sorting socks"),
        (notice("progress.line", stage="a", status="b"), "progress.line", "a: b"),
    ],
)
def test_steps_carry_the_name_of_their_stage(what, code, english):
    steps = []
    with observed(steps.append), track(what, 3, earlier=2) as advance:
        advance(1)
    assert [(step.done, step.total) for step in steps] == [(2, 5), (3, 5), (5, 5)]
    assert {(step.notice.code, str(step.notice)) for step in steps} == {(code, english)}
