"""A collection in which OCR has read a number, without the real recogniser."""

from unittest import mock

from tiny import write_picture

import hxman
from hxman.encoders.ocr import WritingReader
from hxman.models.recognition import WritingGate


def index_receipt(folder, backbone, line):
    """Make the collection `folder`, of one picture in which this line is written."""
    scans = write_picture(folder.with_name("scans") / "receipt.png", 0).parent
    with (
        mock.patch.object(WritingGate, "passes", lambda _, vectors: [True] * len(vectors)),
        mock.patch.object(WritingReader, "__init__", return_value=None),
        mock.patch.object(WritingReader, "lines", return_value=(line,)),
    ):
        hxman.Collection(folder).add(scans, backbone=backbone, with_=["writing"])
    return folder
