"""Plain checks on an English text and its Korean. Each is true where something looks wrong."""

import re

SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
SMALL_UNITS, LARGE_UNITS = {"십": 10, "백": 100, "천": 1000}, {"만": 10**4, "억": 10**8, "조": 10**12}
NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
ENGLISH_NEGATION = r"\b(not|no|never|nothing|nobody|none|neither|nor|without|cannot)\b|n['’]t\b"
KOREAN_NEGATION = (
    r"않|없|못|아[니닌닐님냐녜닙]|\b안\b|\b안[되돼된됐]|지 ?[말마]|말고|"
    r"모[르른를릅]|몰[라랐래]|싫|뿐|부족"  # words that are negative in themselves
)


def untranslated(english: str, korean: str) -> bool:
    """No Hangul, or two lower-case English words in a row. Names and acronyms often stay as they are."""
    kept = re.search(r"\b[a-z]{2,} [a-z]{2,}", korean) or not re.search("[가-힣]", korean)
    return bool(kept and re.search("[A-Za-z]", english))


def _value(digits: str) -> float:
    return float(digits.replace(",", ""))


def _korean_numbers(text: str) -> set[float]:
    """Each number as it stands, and with its units: 2만 5천 gives 2, 5, 20,000 and 25,000."""
    found = set(map(_value, re.findall(NUMBER, text)))
    for amount in re.findall(rf"(?:{NUMBER}[십백천만억조]+ ?)+(?:{NUMBER})?", text):
        whole = below = 0.0
        for digits, small, large in re.findall(rf"({NUMBER})([십백천]?)([만억조]?)", amount):
            below += _value(digits) * SMALL_UNITS.get(small, 1)
            if large:
                whole, below = whole + below * LARGE_UNITS[large], 0
            found.add(round(whole + below, 6))
    return found


def changed_number(english: str, korean: str) -> bool:
    """An English number is missing. Where the Korean has no digits, small and round ones may be spelt out."""
    theirs = _korean_numbers(korean)
    for digits, scale in re.findall(rf"({NUMBER})(?: ({'|'.join(SCALES)}))?", english):
        value = round(_value(digits) * SCALES.get(scale, 1), 6)
        spelt_out = value <= 12 or value in {*SMALL_UNITS.values(), *LARGE_UNITS.values()}
        if value not in theirs and (theirs or not spelt_out):
            return True
    return False


def lost_negation(english: str, korean: str) -> bool:
    return bool(re.search(ENGLISH_NEGATION, english, re.IGNORECASE)) and not re.search(
        KOREAN_NEGATION, korean
    )


def repetition(english: str, korean: str) -> bool:
    """The Korean says something three times running, and the English does not."""
    korean_loops, english_loops = (
        re.search(r"([^\W\d].{1,40}?)\1\1", f"{text.lower()} ") for text in (korean, english)
    )
    return bool(korean_loops and not english_loops)


CHECKS = {check.__name__: check for check in (untranslated, changed_number, lost_negation, repetition)}
