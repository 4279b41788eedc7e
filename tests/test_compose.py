"""The systems that choose among sentences, or among their versions."""

import math
from itertools import product

import pandas as pd
import pytest

import legible
from legible.summaries import baselines
from legible.summaries.compose import Draft, Version, compose, merit, outline
from legible.summaries.opening import opening_sentences
from legible.text import fre_or_nan

pytestmark = pytest.mark.filterwarnings("ignore:.* missed the reading ease")

STORY = [
    "Officials investigated irregular payments at the municipal authority.",
    "The town hall will stay shut for a week.",
    "Auditors discovered several unexplained transfers in February.",
    "A clerk found the bills in a box.",
    "Residents demanded an independent review.",
]


def roles(count, **columns):
    plain = {"point": 1.0, "importance": 1.0, "alone": 1.0, "after_main": 0.0, "after_previous": 0.0}
    return pd.DataFrame(plain | columns, index=range(count)).to_dict("records")


@pytest.mark.parametrize(
    "dateline",
    [
        "(CNN) -- ",
        "London (CNN)",
        "Rome, Italy (CNN) -- ",
        "LONDON (Reuters) - ",
        "NEW YORK (AP) — ",
        "OSLO — ",
    ]
    + ["PARIS, Jan 2 (Reuters) - ", "(Financial Times) -- ", "AUSTIN, Texas — "],
)
def test_a_dateline_goes(dateline):
    assert opening_sentences(f"{dateline}It rained. It hailed.", 35) == ["It rained.", "It hailed."]


@pytest.mark.parametrize(
    "sentence",
    [
        "The Food and Drug Administration (FDA) -- America's regulator -- approved the pill.",
        "The Food and Drug Administration (FDA) -- the regulator -- approved the pill.",
        "World Health Organization (WHO) -- Geneva's largest employer -- cut jobs.",
        "Apple (AAPL) -- America's largest firm -- cut jobs.",
        "NASA — America's space agency — put off the launch.",
        "The union (NUT) met.",
    ],
)
def test_a_subject_that_looks_like_a_dateline_stays(sentence):
    assert opening_sentences(sentence, 35) == [sentence]


@pytest.mark.parametrize("gap", ["\n", "\n\n", "\r\n"])
def test_menus_and_a_pdfs_hyphens_do_not_reach_the_summary(gap):
    menu = ["Skip to content", "Home", "News | Sport | Weather", "Sign in", "Town hall shuts", "By Ann Lee"]
    page = gap.join([*menu, " ".join(STORY).replace("investigated", "investi-\ngated")])
    assert opening_sentences(page, 35) == STORY
    assert legible.summarize([page], 40, method="compose") == legible.summarize(
        [" ".join(STORY)], 40, method="compose"
    )


def test_only_the_opening_is_read_however_long_the_text():
    assert len(opening_sentences("The rain fell all day. " * 5000, 35)) == 240 / 5
    assert opening_sentences("rain and more rain", 35) == ["rain and more rain."]


def test_the_outline_starts_from_the_main_sentence_and_takes_what_is_clear_after_it():
    found = roles(
        5,
        point=[0.2, 0.7, 0.1, 0, 0.9],
        importance=[1, 1, 0.1, 0.5, 0.9],
        alone=[1, 1, 1, 0.8, 0],
        after_previous=[0, 0, 0, 0, 1],
    )
    assert [outline(found, words) for words in (10, 15, 30, 200)] == [[1], [1, 3], [1, 3, 4], [1, 2, 3, 4]]


@pytest.mark.parametrize("target", [10, 40, 70, 100])
def test_compose_finds_what_a_plain_search_finds(target):
    versions = {
        0: [Version(STORY[0]), Version("Staff checked odd bills.", 0.9, 0.5)],
        2: [Version(STORY[2]), Version("They found cash had moved.", 0.8)],
        4: [Version(STORY[4]), Version("Folk want a fair check.", 0.95, 0.2)],
    }

    def worth(chosen):
        text, kept = " ".join(one.text for one in chosen), [1 - one.lost**2 for one in chosen]
        point = 1 - 0.99 * math.prod(1 - 0.6 * share for share in kept)
        clear = 0.8 ** (len(chosen) - 1) * math.sqrt(math.prod(kept))
        true = math.prod(one.true for one in chosen)
        counts, hardest = legible.score_text(text)[3:], min(fre_or_nan(one.text) for one in chosen)
        return merit(Draft(text, (), (), true, point, clear, *counts, hardest), target, 20)

    choices = product(versions[0], [None, *versions[2]], [None, *versions[4]])
    best = max(([one for one in choice if one] for choice in choices), key=worth)
    draft = compose(STORY, roles(5, alone=0.8, point=0.6), versions, target, 20)
    assert draft.text == " ".join(one.text for one in best) and merit(draft, target, 20) == pytest.approx(
        worth(best)
    )
    assert draft.fre == pytest.approx(fre_or_nan(draft.text)) and draft.sources[0] == STORY[0]


def test_short_sentences_do_not_make_up_for_a_very_hard_one():
    hard, easy = (
        Version(STORY[0]),
        Version("Officials checked irregular payments at the town hall.", 0.6, 0.5),
    )
    short = "It is shut. No one may go in. It is a big blow. Folk are sad. They want to know why."
    asked = ([hard.text, short], roles(2), {0: [hard, easy], 1: [Version(short)]}, 90)
    by_the_mean_alone = compose(*asked, rule=lambda draft, *goal: merit(draft._replace(hardest=90), *goal))
    assert by_the_mean_alone.text.startswith(hard.text) and compose(*asked).text.startswith(easy.text)


def test_a_name_is_not_dropped_from_one_sentence_and_used_in_the_next():
    sentences = ["Mayor Ann Lee shut the hall.", "Lee gave no reason."]
    versions = {
        0: [Version("A mayor shut the hall."), Version(sentences[0], 0.9)],
        1: [Version(sentences[1])],
    }

    def both(draft, target, length):
        return len(draft.places) + draft.true * draft.clear

    assert compose(sentences, roles(2), versions, 70, rule=both).text == " ".join(sentences)


def test_the_method_compose_keeps_the_main_point_at_every_target_and_needs_no_model(articles):
    text = next(text for text in articles["article"] if text.startswith("The only road bridge"))
    easy, hard = (
        legible.summarize([text], target, "no/model", "compose", details=True).iloc[0] for target in (90, 30)
    )
    for found in (easy, hard):
        assert found["summary"].startswith("The only road bridge") and found["summary"] == " ".join(
            found["sources"]
        )
    assert easy["fre"] > hard["fre"]


@pytest.mark.parametrize("words", [25, 60, 120])
def test_words_sets_the_length(articles, words):
    found = legible.summarize(articles["article"].unique()[:8], 60, method="compose", words=words)
    assert sum(len(text.split()) for text in found) / 8 == pytest.approx(words, abs=8)


def test_the_cheap_rivals_by_hand():
    both = f"{STORY[1]} {STORY[4]}"
    requests = pd.DataFrame({"article": [" ".join(STORY)], "target": fre_or_nan(both)})
    for choose, expected in [(baselines.extractive_select, both), (baselines.lead_3, " ".join(STORY[:3]))]:
        assert baselines.apply_to(requests, choose)["summary"].item() == expected
    assert baselines.nearest(["", STORY[0], both, STORY[3]], fre_or_nan(both)) == both
