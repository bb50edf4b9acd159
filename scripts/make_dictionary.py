"""Writes the English words that hxman ships with, from SCOWL as Debian has it.

Install the packages wamerican and wbritish first.
"""

import lzma
import shutil
from pathlib import Path

from hxman.schema.dictionary import WORD_LIST
from hxman.schema.words import folded

LISTS = Path("/usr/share/dict/american-english"), Path("/usr/share/dict/british-english")
NOTICE = Path("/usr/share/doc/wamerican/copyright")

entries = set()
for file in LISTS:
    for entry in file.read_text(encoding="utf-8").split():
        if "'" not in entry:
            entries.add(folded(entry) if entry.islower() else folded(entry).capitalize())
with lzma.open(WORD_LIST, "wt", encoding="utf-8", newline="") as out:
    out.write("\n".join(sorted(entries)))
# Their authors ask that the notice goes wherever the words go.
shutil.copyfile(NOTICE, WORD_LIST.with_name("english-copyright.txt"))
