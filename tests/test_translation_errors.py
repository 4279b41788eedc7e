"""The literal rendering, the detectors and the audit."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from test_nile import ENGLISH, KOREAN

from legible.models.loading import load_model, load_tokenizer
from legible.stats import auc
from legible.translation import audit
from legible.translation.checks import CHECKS
from legible.translation.detectors import DETECTORS, detect, token_gap, weakest_match
from legible.translation.pairs import hypothesis_pairs, tide_pairs
from legible.translation.tables import tide_table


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


def test_the_token_scores_by_hand():
    east, north, between = [2.0, 0.0], [0.0, 3.0], [3.0, 4.0]
    english, korean = np.array([east, north, between, north, east]), np.array([east])
    assert weakest_match(english, korean) == pytest.approx((0 + 0.6 + 0) / 3)
    assert weakest_match(english[:2], korean) == pytest.approx(0.5)
    assert token_gap(korean, english[:2], english[2:3]) == pytest.approx(0.5 - 0.6)


def test_each_pair_gets_the_scores_of_its_own_texts_and_keeps_none_of_them(models):
    pairs = hypothesis_pairs(ENGLISH, KOREAN).sample(60, random_state=0)
    pairs.iloc[0, pairs.columns.get_loc("korean")] = ""
    scores, words, network = (
        detect(pairs, models / "nli"),
        load_tokenizer(models / "nli"),
        load_model(models / "nli"),
    )
    assert scores["id"].tolist() == pairs["id"].tolist() and "korean" not in scores
    assert scores[DETECTORS].iloc[0].isna().all()
    for pair, found in zip(pairs[1:].itertuples(), scores[1:].itertuples(), strict=True):
        batches = (
            words(text, return_tensors="pt").to(network.device) for text in (pair.english, pair.korean)
        )
        english, korean = (network(**batch)[0][0].detach().cpu() for batch in batches)
        assert found.similarity == pytest.approx(
            torch.cosine_similarity(english.mean(0), korean.mean(0), 0).item(), abs=1e-4
        )
        assert found.weakest_match == pytest.approx(weakest_match(english[1:-1], korean[1:-1]), abs=1e-4)
        assert np.isnan(found.token_gap) == (not (pair.figure and pair.meaning))


def test_the_audit_ranks_a_planted_fault_first_and_flags_only_idioms_and_metaphors():
    korean = KOREAN.drop(columns="hypothesis_literal")
    korean.loc[5, "premise"] = "=" + ENGLISH["premise"][5] + " 하하 하하 하하"
    scores = hypothesis_pairs(ENGLISH, korean).assign(
        weakest_match=np.random.default_rng(0).random(len(korean))
    )
    scores = audit.figurative(scores)
    audited = audit.audit(ENGLISH, korean, scores, audit.threshold(scores))
    first = audit.suspects(audited).iloc[0]
    assert first[["id", "korean_premise"]].tolist() == korean.loc[5, ["id", "premise"]].tolist()
    assert "untranslated" in first["reasons"] and "repetition" in first["reasons"]
    flagged = (
        audited.query("split == 'train'")
        .groupby(audited["type"].isin(audit.FIGURATIVE))["word_for_word"]
        .mean()
    )
    assert len(audited) == len(korean) and flagged.tolist() == pytest.approx([0, 0.1], abs=0.02)


@pytest.mark.parametrize(("kind", "share"), [("idiom", 0.5), ("unknown", 1)])
def test_the_sound_sample_is_audited_as_widely_as_the_users_rows(kind, share):
    sample = (audit.like(rows, KOREAN.assign(type=kind)) for rows in (ENGLISH, KOREAN))
    assert len(audit.figurative(hypothesis_pairs(*sample))) == share * len(ENGLISH)


def test_the_threshold_and_the_false_alarms_come_from_different_sound_rows():
    sound = pd.DataFrame({"split": "train", "damaged": False, "weakest_match": np.arange(11.0)})
    others = [sound.assign(damaged=True, weakest_match=99), sound.assign(split="test", weakest_match=99)]
    assert audit.threshold(pd.concat([sound, *others])) == 9
    flags = pd.DataFrame(
        {"split": ["train", "test", "test"], "type": "idiom", "flagged": [True, True, False]}
    )
    rates = (
        audit.rates(flags.assign(**dict.fromkeys(audit.REASONS, False)), flags).set_index("type").loc["all"]
    )
    assert rates[["flagged", "false_alarms", "sound_rows"]].tolist() == pytest.approx([200 / 3, 50, 2])
