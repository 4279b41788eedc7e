"""Where an article's sentence may be cut with little risk of changing what it says."""

import re
from typing import Any

from legible.text import one_line, split_sentences

FEWEST_WORDS = 5
_DATELINE = re.compile(r'^[^()]{0,40}\([A-Z][\w.]*\)(?: *--+ *|(?=[A-Z"]))')
_OPENING = re.compile(r"But|And|(?:However|Meanwhile|According|In|On|At|After|Last|Earlier|Now)\b[^,]*,")
_ASIDE = re.compile(r", [^,]+,| -+ .+ -+| \([^()]+\)")
_SHORT_GAP = re.compile(r"(?: [^\s\d,;:]+){1,3}")  # a longer one often takes the verb with it
_HEDGE = re.compile(  # leaving one of these out would state as fact what the article does not
    r" ?(?:[Nn]ot?|never|nor|without|\w+n['’]t|cannot|[Ii]f|unless|whether|den(?:y|ie)\w*|false\w*|alleg\w+|"
    r"suspect\w*|accused|reportedly|may|might|could|would|former|least|nearly|almost|than)\b"
)


def early_sentences(article: str, count: int) -> list[str]:
    """The article's first sentences, each with its stop, and without the agency's dateline."""
    sentences = (one_line(_DATELINE.sub("", text)) for text in split_sentences(article)[:count])
    return [text for text in sentences if text]


def _inseparable(before: str, after: str) -> bool:
    """Within a name or a quotation, or between a number and what it counts."""
    in_name = re.search(r"(?<!\S)[A-Z][^\s,;:]*$", before) and re.match(r" [A-Z\d]", after)
    after_number = re.search(r"\d[^\s,;:]*$", before) and after[:1] == " "
    return bool(in_name or after_number or before.count('"') % 2 or before.count("“") > before.count("”"))


class Cuts:
    """A sentence's tokens. A place is the point before the token of that number."""

    def __init__(self, tokenizer: Any, text: str) -> None:
        encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        self.text, self.ids = text, encoded.input_ids
        self.offsets = [0, *(end for _, end in encoded.offset_mapping)]
        self.capitals: dict[int, int] = {}  # where a word starts, and its first token if it opened a sentence
        self.word_ends, self.hedges = set(), []
        for place in range(len(self.ids)):
            before, after = text[: self.offsets[place]], text[self.offsets[place] :]
            if place and self.offsets[place] == self.offsets[place - 1]:
                continue  # several tokens spell one character
            if (not before or after[:1] == " ") and _HEDGE.match(after):
                self.hedges.append(place)
            if _inseparable(before, after):
                continue
            if word := re.match(r" (\w\S*)", after):
                capital = word[1][0].upper() + word[1][1:]
                self.capitals[place] = tokenizer(capital, add_special_tokens=False).input_ids[0]
            if before[-1:].isalnum() and re.match(r"[,;:]? ", after):
                self.word_ends.add(place)

    def may_end(self, place: int) -> bool:
        return place in self.word_ends and all(hedge < place for hedge in self.hedges)

    def jumps(self, place: int) -> list[int]:
        """The later places from which the sentence may go on."""
        if place and place not in self.word_ends:
            return []
        furthest = min([hedge for hedge in self.hedges if hedge >= place], default=len(self.ids))
        gaps = {
            to: self.text[self.offsets[place] : self.offsets[to]]
            for to in self.capitals
            if place < to <= furthest
        }
        if not place:
            return [to for to, gap in gaps.items() if _OPENING.fullmatch(gap)]
        return [to for to, gap in gaps.items() if _SHORT_GAP.fullmatch(gap) or _ASIDE.fullmatch(gap)]

    def spell(self, places: list[int]) -> str:
        text = "".join(self.text[self.offsets[place] : self.offsets[place + 1]] for place in places).strip()
        return text[:1].upper() + text[1:]
