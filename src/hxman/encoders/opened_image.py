"""An image file that several readers share, so that it is decoded once at most."""

from PIL.Image import Image

from hxman.media.image.files import ImageFile, UnreadableImageError


class OpenedImage:
    """A file's bytes and, from the first time that it is asked for, its decoded picture."""

    def __init__(self, file: ImageFile, side: int) -> None:
        self.file = file
        self._side = side
        self._picture: Image | None = None
        self._failure: UnreadableImageError | None = None

    def picture(self) -> Image:
        """Give the picture, at a size that suits the backbone. Callers must not change it."""
        if self._failure is not None:
            raise self._failure
        if self._picture is None:
            try:
                self._picture = self.file.decode(self._side)
            except UnreadableImageError as error:
                self._failure = error
                raise
        return self._picture

    def close(self) -> None:
        """Let go of a kept failure, whose traceback would keep this file's bytes in memory."""
        self._failure = None
