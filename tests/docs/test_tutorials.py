"""Follow each tutorial as its reader would, and compare what is printed with the page.

- In a `console` block, a line that begins with `$ ` is run, and the lines after it are its output.
- A `python` block is run, and a `text` block after it is its output. If its first line is a comment
  that names a file, it is saved under that name instead.
- A line `...` in an output stands for any number of lines.
- Other blocks are not run: `sh` for installing hxman, and `py` for code that needs your own data.
"""

import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from locations import CHECKOUT
from markdown_it import MarkdownIt

from hxman.cli import main

DOCS = CHECKOUT / "docs"
PAGES = [*sorted(DOCS.glob("tutorials/*.md")), DOCS / "how-to" / "python.md"]
HOME_ON_THE_PAGE = "/home/you"
PORT_ON_THE_PAGE = "8000"
ANY_LINES = "..."

# The backbone's int8 arithmetic differs between CPUs, which moves scores and flips a few bits.
SCORE_TOLERANCE = 0.02
DISTANCE_TOLERANCE = 20  # Bits, of 256.
SCORE = r"-?\d\.\d{3,}"
SCORE_OR_DISTANCE = re.compile(rf'({SCORE}|(?<=\d\.\d\d\d )\d+|(?<="distance": )\d+)')


def blocks_of(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def commands_in(block):
    """Each command of a console block, with the output that the page shows."""
    entries = re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]
    return [tuple(entry.split("\n", 1)) for entry in entries]


def lines_of(output):
    """Columns are padded to fit the paths, so the width of a gap does not count."""
    return [" ".join(line.split()) for line in output.strip().splitlines()]


def line_agrees(shown, printed):
    shown_parts = SCORE_OR_DISTANCE.split(shown)
    printed_parts = SCORE_OR_DISTANCE.split(printed)
    if shown_parts[::2] != printed_parts[::2]:
        return False
    for expected, actual in zip(shown_parts[1::2], printed_parts[1::2], strict=True):
        tolerance = SCORE_TOLERANCE if "." in expected else DISTANCE_TOLERANCE
        if abs(float(expected) - float(actual)) > tolerance:
            return False
    return True


def agrees(shown, printed):
    if not shown:
        return not printed
    if shown[0] == ANY_LINES:
        return any(agrees(shown[1:], printed[start:]) for start in range(len(printed) + 1))
    return bool(printed) and line_agrees(shown[0], printed[0]) and agrees(shown[1:], printed[1:])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


class Terminal:
    """A shell and a Python prompt that share a working folder."""

    def __init__(self, home, monkeypatch, capsys, servers):
        self.home = home
        self.monkeypatch = monkeypatch
        self.capsys = capsys
        self.servers = servers
        self.port = free_port()
        self.variables = {}

    def run_command(self, command):
        command = command.replace(PORT_ON_THE_PAGE, self.port)
        words = shlex.split(command)
        if words[0] == "cd":
            self.monkeypatch.chdir(words[1])
            return ""
        if words[0] == "export":
            self.monkeypatch.setenv(*words[1].split("=", 1))
            return ""
        if words[:2] == ["hxman", "serve"]:
            return self.as_on_the_page(self.start_server(words))
        if words[0] == "hxman":
            return self.as_on_the_page(self.run_hxman(words))
        result = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert result.returncode == 0, f"{command}\n{result.stderr}"
        return self.as_on_the_page(result.stdout)

    def run_hxman(self, words):
        """In this process, since a new one would load PyTorch and the backbone all over again."""
        self.monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0, words
        return self.capsys.readouterr().out

    def start_server(self, words):
        server = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
        self.servers.enter_context(server)
        self.servers.callback(server.terminate)
        return server.stdout.readline()

    def run_python(self, code):
        if file_name := re.match(r"# (\w+\.py)\n", code):
            Path(file_name[1]).write_text(code)
            return ""
        exec(code, self.variables)
        return self.as_on_the_page(self.capsys.readouterr().out)

    def as_on_the_page(self, output):
        output = output.replace(str(self.home), HOME_ON_THE_PAGE)
        return output.replace(f":{self.port}", f":{PORT_ON_THE_PAGE}")

    def follow(self, page):
        """Yield each step, the output that the page shows, and the output that it really has."""
        blocks = blocks_of(page)
        following = [*blocks[1:], ("", "")]
        for (language, block), (next_language, next_block) in zip(blocks, following, strict=True):
            if language == "console":
                for command, shown in commands_in(block):
                    yield command, shown, self.run_command(command)
            elif language == "python":
                shown = next_block if next_language == "text" else ""
                yield block, shown, self.run_python(block)


@pytest.fixture
def terminal(tmp_path, monkeypatch, capsys):
    clone = tmp_path / "hxman"
    clone.mkdir()
    (clone / "docs").symlink_to(DOCS)
    monkeypatch.chdir(clone)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as servers:
        yield Terminal(tmp_path.resolve(), monkeypatch, capsys, servers)


@pytest.mark.real
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_tutorial_prints_what_its_page_shows(page, terminal):
    steps = list(terminal.follow(page))
    assert sum(bool(shown) for _, shown, _ in steps) >= 5
    differences = [
        f"{step}\n--- The page shows:\n{shown}--- It printed:\n{printed}"
        for step, shown, printed in steps
        if not agrees(lines_of(shown), lines_of(printed))
    ]
    if differences:
        pytest.fail("\n\n".join(differences), pytrace=False)


def test_the_readme_shows_only_output_that_a_tutorial_checks():
    def commands_on(page):
        blocks = [block for language, block in blocks_of(page) if language == "console"]
        return {command for block in blocks for command in commands_in(block)}

    shown = commands_on(CHECKOUT / "README.md")
    assert shown
    assert shown <= commands_on(DOCS / "tutorials" / "archive.md")


@pytest.mark.parametrize(
    ("printed", "is_accepted"),
    [
        ("0.131  120  cat.jpg\nAdded 8\nend", True),
        ("0.129  125  cat.jpg\nAdded 8\nmore\nlines\nend", True),
        ("0.159  125  cat.jpg\nAdded 8\nend", False),
        ("0.129  100  cat.jpg\nAdded 8\nend", False),
        ("0.129  125  dog.jpg\nAdded 8\nend", False),
        ("0.129  125  cat.jpg\nAdded 7\nend", False),
        ("0.129  125  cat.jpg\nAdded 8", False),
        ("0.129  125  cat.jpg\nAdded 8\nend\nmore", False),
    ],
)
def test_only_scores_and_distances_may_differ(printed, is_accepted):
    shown = "0.129  125  cat.jpg\nAdded 8\n...\nend"
    assert agrees(lines_of(shown), lines_of(printed)) == is_accepted
