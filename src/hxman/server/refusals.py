"""The error with which the server refuses a request, and the status that each error gets."""

from collections.abc import Mapping

from starlette.exceptions import HTTPException

from hxman import NotAsIndexedError
from hxman.messages.errors import HxmanError, StoreError
from hxman.messages.notices import Notice

_STATUS_BY_CODE = {
    "shown_item.absent": 404,
    "shown_item.no_file": 404,
    "shown_item.no_such_key": 404,
    "shown_item.not_encoded": 409,
    "shown_item.recording_has_no_thumbnail": 404,
    "shown_item.text_has_no_thumbnail": 404,
    "visitor.bad_token": 401,
    "visitor.expired": 401,
    "visitor.needs_public": 409,
    "visitor.no_such_share": 404,
    "visitor.outdated": 401,
    "visitor.private_filter": 403,
}


class RefusalError(HTTPException, HxmanError):
    """An error with a status of its own.

    It is an `HTTPException` too, since FastAPI turns any other error that is raised while it reads
    a body into a 400 of its own.
    """

    def __init__(
        self,
        code: str,
        /,
        status: int,
        headers: Mapping[str, str] | None = None,
        **parameters: object,
    ) -> None:
        HTTPException.__init__(self, status, code, dict(headers or {}))
        self.notice = Notice(code, parameters)

    @staticmethod
    def of(reason: Notice, status: int) -> "RefusalError":
        """Refuse for a reason that has been put into a notice already."""
        refusal = RefusalError(reason.code, status)
        refusal.notice = reason
        return refusal

    def __str__(self) -> str:
        return self.notice.sentence()


def status_of(error: HxmanError) -> int:
    """Return the HTTP status for an error."""
    if isinstance(error, RefusalError):
        return error.status_code
    if isinstance(error, StoreError):
        return 503
    if isinstance(error, NotAsIndexedError):
        return 409
    return _STATUS_BY_CODE.get(error.code, 400)
