"""The error that a user can do something about."""


class HxmanError(Exception):
    """Bad input or a missing resource. The message is one sentence: the cause and the fix."""
