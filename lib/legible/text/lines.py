"""Which line ends close a sentence, and which only wrap it."""

import re
from itertools import groupby, pairwise

_WRAP_WIDTHS = range(60, 101)
_STOPPED = re.compile(r"[.!?…][\"'”’)\]]{0,3}$")
_DANGLING = re.compile(r"(?:[,&]|(?<!\S)(?:a|an|the|of|and|or|Mrs?\.|Ms\.|Dr\.))$")
_CARRIES_ON = re.compile(r"[.,;:!?)]|[\"'“‘(]?[a-zà-ÿ]++(?![A-Z])")  # but not "iPhone"


def unwrap(text: str) -> list[str]:
    """The stretches of text that no sentence crosses, each on one line with single spaces."""
    lines = text.splitlines()
    if all(line.endswith(" .") for line in lines[:-1]):  # one line, or plain highlights
        return [" ".join(line.split()) for line in lines]
    blocks: list[list[str]] = []
    for filled, group in groupby(map(str.strip, lines), key=bool):
        if filled:
            paragraph = list(group)
            blocks.append([paragraph[0]])
            for (above, line), wrapped in zip(pairwise(paragraph), _wraps(paragraph), strict=True):
                if not wrapped:
                    blocks.append([])
                hyphenated = above.endswith("-") and above[-2:-1].isalnum()
                blocks[-1].append(line if hyphenated else " " + line)
    return [" ".join("".join(block).split()) for block in blocks]


def _wraps(lines: list[str]) -> list[bool]:
    """For each line but the last, whether the next one continues it."""
    pairs = list(pairwise(lines))
    width = max(_WRAP_WIDTHS.start, *map(len, lines))
    # A wrapper breaks a line only when the next word would not fit on it.
    full = [width in _WRAP_WIDTHS and len(a) + 2 + len(b.split()[0]) > width for a, b in pairs]
    ends_in_stop = bool(_STOPPED.search(lines[-1]))
    # In a lower-cased list, a lower-case start says nothing.
    caseless = not ends_in_stop and all(map(str.islower, lines)) and not any(". " in line for line in lines)
    broken = [
        bool(_DANGLING.search(a) or (not caseless and _CARRIES_ON.match(b) and not _STOPPED.search(a)))
        for a, b in pairs
    ]
    # Highlights of similar length look full too, but they end in " ." or in nothing.
    highlights = not ends_in_stop or any(line.endswith(" .") for line in lines)
    prose = any(broken) or not highlights
    return [is_broken or (prose and is_full) for is_broken, is_full in zip(broken, full, strict=True)]
