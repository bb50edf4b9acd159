"""The slips that people make as they type."""

_KEYBOARD = "qwertyuiop", "asdfghjkl", "zxcvbnm"
# A slip in a shorter word too often gives another word.
MIN_LETTERS = 5


def with_typo(text, chance):
    """Swap, drop, double or miss one letter of the longest word, but never its first."""
    word = max(text.split(), key=len)
    at = chance.randrange(1, len(word) - 1)
    before = word[:at]
    letter = word[at]
    after = word[at + 1 :]
    slips = [
        before + after[0] + letter + after[1:],
        before + after,
        before + letter + letter + after,
        before + _neighbour(letter) + after,
    ]
    return text.replace(word, chance.choice([slip for slip in slips if slip != word]), 1)


def unfinished(text):
    """Leave out the last two letters, as someone has who is still typing."""
    return text[:-2]


def _neighbour(letter):
    for row in _KEYBOARD:
        if letter in row:
            return row[row.index(letter) - 1] if letter != row[0] else row[1]
    return letter
