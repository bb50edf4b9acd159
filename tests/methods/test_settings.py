"""Default settings are not validated, to save time. They must be what validation would give."""

import pkgutil
from importlib import import_module

import hxman.methods
from hxman.methods.settings import MethodSettings


def subclasses(base):
    for subclass in base.__subclasses__():
        yield subclass
        yield from subclasses(subclass)


def test_defaults_are_recorded_as_they_would_be_after_validation():
    for module in pkgutil.walk_packages(hxman.methods.__path__, "hxman.methods."):
        import_module(module.name)
    classes = list(subclasses(MethodSettings))
    assert classes
    for settings_class in classes:
        given = {name: field.default for name, field in settings_class.model_fields.items()}
        validated = settings_class.model_validate({k: str(v).lower() for k, v in given.items()})
        # As text, since a model's id tells 1 from 1.0.
        assert str(settings_class.parse(given).as_recorded()) == str(validated.as_recorded())
