"""Cross-modal hashing methods, which learn to turn image and text features into binary codes.

```python
scm = hxman.methods.create("scm", bits=16).fit(image_features, text_features, labels)
codes = scm.encode_images(image_features)
```
"""

from importlib import import_module
from typing import Literal, TypeAlias

from hxman.messages.errors import one_of
from hxman.messages.notices import notice
from hxman.methods.base import Method

__all__ = ["Method", "MethodName", "create", "names"]

MethodName: TypeAlias = Literal[
    "hxman",
    "itq",
    "cca",
    "jfssl",
    "cmfh",
    "scm",
    "scm-orth",
    "stmh",
    "seph",
    "dcmh",
    "sdch",
    "dsph",
]
"""The name of a method that `create` can make."""

# Each method's module and class. They are imported on use, so that one method's libraries never
# slow down another's search.
_REGISTRY: dict[MethodName, tuple[str, str]] = {
    "hxman": ("hxman.method", "HxMan"),
    "itq": ("itq", "Itq"),
    "cca": ("baselines.cca", "Cca"),
    "jfssl": ("baselines.jfssl", "Jfssl"),
    "cmfh": ("baselines.cmfh", "Cmfh"),
    "scm": ("baselines.scm", "ScmSeq"),
    "scm-orth": ("baselines.scm", "ScmOrth"),
    "stmh": ("baselines.stmh", "Stmh"),
    "seph": ("baselines.seph", "Seph"),
    "dcmh": ("baselines.dcmh", "Dcmh"),
    "sdch": ("baselines.sdch", "Sdch"),
    "dsph": ("baselines.dsph", "Dsph"),
}


def names() -> list[MethodName]:
    """List the methods that `create` can make."""
    return list(_REGISTRY)


def create(name: MethodName, /, bits: int = 64, seed: int = 0, **settings: object) -> Method:
    """Make a hashing method, ready to `fit`.

    Args:
        name: One of `names()`. `"itq"`, `"cca"`, `"cmfh"` and `"stmh"` learn without labels.
            `"hxman"` needs a backbone's regions and words, so train it with `hxman.train`.
        bits: The length of a code, from 1 to 2,048.
        seed: The seed of the method's random choices.
        **settings: Changes to the method's default settings, such as `ridge=0.1`.

    Returns:
        A method that has learned nothing yet.

    Raises:
        HxmanError: If the method or a setting is unknown, or a value is out of its range.
    """
    module_name, class_name = _REGISTRY[one_of(notice("method.noun"), name, _REGISTRY)]
    module = import_module(f"{__name__}.{module_name}")
    method_class: type[Method] = getattr(module, class_name)
    return method_class(bits, seed, settings)
