import pytest
import schedule
from locations import TESTS


@pytest.mark.parametrize("modules", [schedule.SLOW_MODULES, schedule.ABOVE_THE_STORE])
def test_the_schedule_names_modules_that_exist(modules):
    assert [module for module in modules if not (TESTS / module).exists()] == []
