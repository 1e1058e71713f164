"""The colours and sizes of pictures."""

import textwrap

from rich.cells import cell_len

FONT_SIZE = 13
LINE_HEIGHT = 16
CAPTION_SIZE = 11

INK = "#17242f"
FAINT_INK = "#55636f"
RULE = "#dde3e9"
WHITE = "#ffffff"
# By sign. Blue and vermilion are Okabe and Ito's, for colour-blind readers.
LINE_COLOURS = {"+": "#0072b2", "−": "#d55e00", "": "#66778a"}
SURE_OPACITY = 0.95
HAIRLINE_OPACITY = 0.55  # thin lines are many, and would otherwise outweigh the thick ones
DOUBTFUL_OPACITY = 0.22

# A fill, and a dark shade of it for the border and the ring.
Tint = tuple[str, str]
PLAIN: Tint = ("#e6f1f9", "#0072b2")
GREY: Tint = ("#f3f4f6", "#6b7782")
COMMUNITY_TINTS: tuple[Tint, ...] = (
    ("#ffd98a", "#8a5a00"),
    ("#a9d8f5", "#0b5c8c"),
    ("#9fe0c6", "#00664a"),
    ("#f3bcd9", "#93356b"),
    ("#d3c8f5", "#55409c"),
    ("#f6f09a", "#6b6400"),
    ("#ffbfa3", "#9c3d0c"),
    ("#cde6a0", "#4a6b0c"),
    ("#aeeaee", "#0a666d"),
    ("#dfc9b2", "#6b4a2a"),
)


def _ems(letter: str) -> float:
    if cell_len(letter) != 1:
        return cell_len(letter) / 2
    if letter in "ijlftrI.,:;'!|()[]/\\- ":
        return 0.35
    if letter in "mwMW@%…<=>+#&~":
        return 0.95
    return 0.72 if letter.isupper() else 0.62


def text_width(text: str, size: float = FONT_SIZE) -> float:
    """In points. It is estimated, because the reader's fonts are not this machine's."""
    return size * sum(map(_ems, text))


def wrapped(text: str, width: float, size: float = CAPTION_SIZE) -> list[str]:
    """The text as lines that fit a width."""
    lines: list[str] = []
    words = []
    for word in text.split():
        # Some scripts have no spaces, so a word may be longer than a line.
        words += [word] if text_width(word, size) <= width else textwrap.wrap(word, int(width / size))
    for word in words:
        if lines and text_width(f"{lines[-1]} {word}", size) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
