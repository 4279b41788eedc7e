"""The damaged renderings, the detectors and the audit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from test_nile import ENGLISH, KOREAN

from legible.models.token_states import Depth
from legible.nile.crossfit import deal
from legible.translation import audit, renderings
from legible.translation.checks import CHECKS
from legible.translation.detectors import detect
from legible.translation.pairs import hypothesis_pairs, tide_pairs
from legible.translation.tables import auc, tide_table

DIFFERS = KOREAN["hypothesis"] != KOREAN["hypothesis_literal"]


def test_the_control_keeps_the_figure_and_edits_as_many_other_words():
    pairs = [("a b c d FIG URE e f g", "a b c d x y z e f g")] * 2 + [("FIG URE h", "u h"), ("same", "same")]
    rows = pd.DataFrame(pairs, columns=["hypothesis", "hypothesis_literal"])
    first, twin, short, same = (text.split() for text in renderings.edited_elsewhere(rows)["hypothesis"])
    assert (
        first == twin
        and same == ["same"]
        and short[:2] == ["FIG", "URE"]
        and short[2:] in [[w] for w in "xyzu"]
    )
    assert [sum(word in kind for word in first) for kind in (["FIG", "URE"], "abcdefg", "xyzu")] == [2, 5, 3]
    assert (renderings.edited_elsewhere(KOREAN)["hypothesis"] != KOREAN["hypothesis"]).equals(DIFFERS)


def test_half_of_the_figures_are_literal_and_equal_sentences_agree():
    natural = KOREAN.assign(t_e="of natural")
    half = renderings.half_and_half(natural, renderings.word_for_word(natural).assign(t_e="of literal"))
    changed = half["hypothesis"] != natural["hypothesis"]
    assert half["id"].equals(natural["id"]) and changed.equals(half["t_e"] == "of literal")
    assert natural["hypothesis"][changed].nunique() == natural["hypothesis"][DIFFERS].nunique() // 2 + 1
    assert set(changed.groupby(natural["hypothesis"]).nunique()) == {1}


@pytest.mark.parametrize(
    ("english", "korean", "found"),
    [
        ("She paid $25,000 on May 3.", "그녀는 5월 3일에 2만 5천 달러를 냈다.", []),
        ("It cost 1.5 million, for 2 days.", "2일 동안 150만이 들었다.", []),
        ("He has 3 cats.", "그는 고양이가 세 마리 있다.", []),
        ("He has 3 cats.", "그는 고양이가 30마리 있다.", ["changed_number"]),
        ("It was in 1987.", "그것은 예전이었다.", ["changed_number"]),
        ("The FBI called Mr Lee.", "FBI가 Mr Lee에게 전화했다.", []),
        ("It was a red herring.", "그것은 red herring이었다.", ["untranslated"]),
        ("Fine.", "", ["untranslated"]),
        ("She didn’t go.", "그녀는 안 갔다.", []),
        ("She didn’t go inside.", "그녀는 안으로 갔다.", ["lost_negation"]),
        ("A knot was noted.", "매듭이 보였다.", []),
        ("He ran.", "그는 달리고 달리고 달리고", ["repetition"]),
        ("Go, go, go, he said...", "가, 가, 가, 그가 말했다...", []),
    ],
)
def test_plain_checks(english, korean, found):
    assert [name for name, check in CHECKS.items() if check(english, korean)] == found


def test_figure_and_meaning_are_where_a_hypothesis_and_its_entailing_premise_differ():
    english = pd.DataFrame(
        {
            "id": list("abc"),
            "premise": ["It was hard today", "It was very easy today", "No"],
            "hypothesis": ["It was a breeze today"] * 2 + ["Yes"],
            "label": ["contradiction", "entailment", "contradiction"],
        }
    )
    korean = pd.DataFrame(
        {"id": list("cba"), "hypothesis": list("네쉽쉽"), "hypothesis_literal": list("네풍풍")}
    )
    assert hypothesis_pairs(english, korean)[
        ["id", "korean", "figure", "meaning", "damaged"]
    ].values.tolist() == [
        ["a", "쉽", "a breeze", "very easy", False],
        ["b", "쉽", "a breeze", "very easy", False],
        ["c", "네", "", "", False],
        ["a", "풍", "a breeze", "very easy", True],
        ["b", "풍", "a breeze", "very easy", True],
    ]


def test_auc_is_scikit_learns():
    rng = np.random.default_rng(0)
    for _ in range(20):
        damaged, scores = rng.random(40) < 0.3, rng.integers(5, size=40)
        assert auc(damaged, scores) == pytest.approx(roc_auc_score(damaged, scores))


def test_tides_headline_leaves_out_training_idioms_and_a_system_is_no_detector_within_itself(tmp_path):
    idioms = ["blowing his own horn", "big cheese", "on ice", "hard cheese", "in a jam"]
    rows = [
        (idiom, "m", system, "It is.", "그렇다.", "l" if place < literal else "f")
        for system, literal in [("good", 2), ("bad", 4)]
        for place, idiom in enumerate(idioms)
        for _ in range(3)
    ]
    columns = ["idiom", "meaning", "source_model", "source_sentence", "translation", "afl"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "ko.csv", index=False)
    corpus = pd.DataFrame(
        {"idiom": ["blow one's own horn", "cheese", "on ice"], "split": ["train"] * 2 + ["test"]}
    )
    pairs = tide_pairs([tmp_path / "ko.csv"], corpus)
    assert set(pairs["figure"][pairs["seen"]]) == {idioms[0]}
    table = tide_table(pairs, []).set_index("subset")
    assert table["n"].tolist() == [8, 10, 4, 4] and table["auc"].tolist() == pytest.approx(
        [0.75, 17 / 24, 0.5, 0.5]
    )


@pytest.fixture(scope="module")
def marked():
    """The sample, with a word that gives each literal rendering away."""
    english, korean = (deal(*(own for _, own in rows.groupby("split"))) for rows in (ENGLISH, KOREAN))
    differs = korean["hypothesis"] != korean["hypothesis_literal"]
    return english, korean.assign(hypothesis_literal=korean["hypothesis"] + np.where(differs, " 직역", ""))


def scores_of(english, korean, models):
    asked = {"sample": hypothesis_pairs(ENGLISH, KOREAN), "learning": hypothesis_pairs(english, korean)}
    return detect(asked, models / "bert", Depth(0, 40))["learning"]


def test_a_detector_learns_from_training_pairs_alone_and_scores_them_unseen(marked, models):
    english, korean = marked
    scores = scores_of(english, korean, models)
    held_out = scores.query("split != 'train' and paired")
    assert auc(held_out["damaged"], held_out["characters"]) > 0.9 and "korean" not in scores
    assert auc(held_out["damaged"], held_out["trained"]) > 0.9
    # With the renderings exchanged in fold 1 and in the held-out rows, nothing that fold 1 is scored by changes.
    others = (korean["split"] != "train") | (korean["fold"] == 1)
    both = ["hypothesis", "hypothesis_literal"]
    exchanged = korean.copy()
    exchanged.loc[others, both] = korean.loc[others, both[::-1]].to_numpy()
    before, after = (
        sorted(own.query("split == 'train' and fold == 1")["trained"])
        for own in (scores, scores_of(english, exchanged, models))
    )
    assert before == pytest.approx(after, abs=1e-3)


def test_with_one_translation_the_audit_ranks_planted_faults_first(marked, models):
    english, korean = marked
    korean = korean.drop(columns="hypothesis_literal")
    korean.loc[5, "premise"] = "=" + english["premise"][5] + " 하하 하하 하하"
    scores = scores_of(english, korean, models)
    assert scores["trained"].equals(scores["trained_on_sample"])
    audited = audit.audit([english], [korean], [scores])
    first = audit.suspects(audited).iloc[0]
    assert first[["id", "korean_premise"]].tolist() == korean.loc[5, ["id", "premise"]].tolist()
    assert "untranslated" in first["reasons"] and "repetition" in first["reasons"]
    assert len(audited) == len(english) and audited["word_for_word"].mean() <= 0.2


def test_a_repair_drops_only_training_rows_by_the_score_of_their_own_rendering(marked):
    english, korean = marked
    half = renderings.half_and_half(korean, renderings.word_for_word(korean))
    perfect = hypothesis_pairs(english, korean).assign(trained=lambda rows: rows["damaged"] * 1.0)
    flagged, damaged, random = (
        audit.repaired(half, korean, perfect, how) for how in ("flagged", "damaged", "random")
    )
    assert flagged.equals(half[~(half["hypothesis"].str.endswith("직역") & (half["split"] == "train"))])
    assert flagged.equals(damaged) and len(random) == len(flagged) < len(half) and not random.equals(flagged)
