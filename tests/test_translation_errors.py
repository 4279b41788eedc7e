"""The literal rendering, the detectors and the audit."""

import numpy as np
import pandas as pd
import pytest
from legible.models.token_states import Depth
from sklearn.metrics import roc_auc_score
from test_nile import ENGLISH, KOREAN

from legible.nile.crossfit import deal
from legible.translation import audit, renderings
from legible.translation.checks import CHECKS
from legible.translation.detectors import detect
from legible.translation.pairs import hypothesis_pairs, tide_pairs
from legible.translation.tables import auc, tide_table


def test_only_changed_rows_are_replaced_and_the_order_stays():
    natural = pd.DataFrame({"id": list("cab"), "hypothesis": list("xyz"), "hypothesis_literal": list("xYz")})
    changed = renderings.changed_only(renderings.word_for_word(natural), natural)
    rows = renderings.patched(natural.assign(t_e="old"), changed.assign(t_e="new"))
    assert rows[["id", "hypothesis", "t_e"]].values.tolist() == [
        ["c", "x", "old"],
        ["a", "Y", "new"],
        ["b", "z", "old"],
    ]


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
    audited = audit.audit([english], [korean], [scores], audit.threshold([scores]))
    first = audit.suspects(audited).iloc[0]
    assert first[["id", "korean_premise"]].tolist() == korean.loc[5, ["id", "premise"]].tolist()
    assert "untranslated" in first["reasons"] and "repetition" in first["reasons"]
    assert len(audited) == len(english) and audited["word_for_word"].mean() <= 0.2


@pytest.mark.parametrize(("chances", "threshold"), [([0.1] * 6, 0.5), ([0.4, 0.5, 0.6, 0.7, 0.8, 0.9], 0.8)])
def test_the_audits_threshold_flags_at_most_a_fifth_and_ignores_literal_renderings(chances, threshold):
    natural = pd.DataFrame({"id": range(6), "damaged": False, "trained": chances})
    assert audit.threshold([natural.assign(damaged=True, trained=1.0), natural]) == pytest.approx(threshold)
