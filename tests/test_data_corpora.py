import pandas as pd
import pytest

from legible.data.articles import read_articles
from legible.data.corpora import FLUTE_TYPES, load_articles, load_korean, load_nli
from legible.data.nli import read_nli
from legible.data.tables import DataError


@pytest.fixture
def save(tmp_path):
    def save(table, name="own.csv"):
        pd.DataFrame(table).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def twins(pairs, tag=""):
    return pd.DataFrame(
        {
            "premise": f"Premise {tag}{n} {label}.",
            "hypothesis": f"Hypothesis {tag}{n}.",
            "label": label,
            "explanation": "A reason.",
        }
        for n in range(pairs)
        for label in ("Entailment", "Contradiction")
    )


def test_a_seeded_split_keeps_duplicate_articles_together(save):
    path = save({"Document": [f"Story {n % 50}." for n in range(150)]})
    frame = read_articles(path)
    assert frame["split"].value_counts().to_dict() == {"train": 120, "validation": 15, "test": 15}
    assert (frame.groupby("article")[["split", "group"]].nunique() == 1).all(axis=None)
    assert set(frame["summary"]) == {""}
    assert frame.equals(read_articles(path)) and not frame.equals(read_articles(path, seed=1))


def test_validation_comes_from_train_and_test_is_left_alone(save):
    frame = read_articles(
        save({"text": [f"Story {n}." for n in range(25)], "split": ["Train"] * 20 + ["test"] * 5})
    )
    assert frame["split"][:20].value_counts().to_dict() == {"train": 18, "validation": 2}
    assert set(frame["split"][20:]) == {"test"}


def test_dropped_rows_repeated_ids_and_leaks_are_counted(save):
    path = save(
        {"id": ["7", "7", "8", ""], "article": ["A.", "B.", "", "A."], "split": ["train"] * 3 + ["dev"]}
    )
    with pytest.warns(UserWarning, match="own.csv: 1 row.* no article"):
        frame = read_articles(path)
    assert frame["id"].tolist() == ["7", "7#2", "item-4"]
    assert frame.attrs["notes"] == {
        "dropped: no article": 1,
        "kept: repeated id, given a suffix": 1,
        "kept: held-out article that is also in train": 1,
    }


def test_training_drops_articles_without_a_reference(save):
    frame = load_articles("file", [save({"article": list("ABCD"), "highlights": ["a", "", "c", "d"]})])
    assert frame["summary"].tolist() == ["a", "c", "d"]
    assert frame.attrs["notes"] == {"dropped: no reference summary": 1}


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({}, "no column named summary"),
        ({"summary": ""}, "every row has no reference summary"),
        ({"summary": "s", "split": "train"}, "the test split is empty"),
        ({"summary": "s", "split": ["train", "tset", "test"]}, "row 3: unknown split 'tset'"),
    ],
)
def test_articles_unfit_for_training_are_refused(save, extra, message):
    with pytest.raises(DataError, match=f"own.csv.*{message}"):
        load_articles("file", [save({"article": list("ABC"), **extra})])


def test_groups_follow_chains_of_twins_and_idioms_within_a_split(save):
    table = {
        "premise": ["p", "P", "q", "r", "s", "p"],
        "hypothesis": ["a", "b", "b", "c", "d", "a"],
        "idiom": ["", "", "on ice", "on ice", "", ""],
        "label": ["수반", "함의", "모순", "ENTAILMENT", "Contradiction.", "모순"],
        "explanation": ["why"] * 5 + [""],
        "split": ["train"] * 5 + ["validation"],
    }
    frame = read_nli(save(table))
    assert frame["group"].tolist() == ["item-1"] * 4 + ["item-5", "item-6"]
    assert (frame["label"] == "entailment").tolist() == [True, True, False, True, False, False]
    assert set(frame["type"]) == {"unknown"} and "hypothesis_literal" not in frame
    assert frame.attrs["notes"] == {"kept: no explanation": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": ["entailment", "neutral"]}, "row 3: unknown label 'neutral'"),
        ({"explanation": ""}, "no row has an explanation"),
    ],
)
def test_bad_nli_rows_are_refused(save, change, message):
    with pytest.raises(DataError, match=f"own.csv.*{message}"):
        read_nli(save(twins(1).assign(**change)))


def test_flute_gets_its_ids_and_a_validation_split_of_every_type(tmp_path):
    for kind in FLUTE_TYPES:
        for split, pairs in {"train": 10, "test": 1}.items():
            rows = twins(pairs, kind).assign(id=1)
            rows.to_json(tmp_path / f"{kind}_{split}.jsonl", orient="records", lines=True)
    frame = load_nli("flute", list(tmp_path.iterdir())).set_index("id")
    assert frame.loc["test-simile-0001", "premise"] == "Premise simile0 Contradiction."
    validation = frame[frame["split"] == "validation"]
    assert validation["type"].value_counts().to_dict() == dict.fromkeys(FLUTE_TYPES, 2)
    assert validation.index.str.startswith("train-").all() and validation["group"].nunique() == 4


@pytest.fixture
def english(save):
    return load_nli("file", [save(twins(3).assign(id=list("abcdef")))])


@pytest.fixture
def korean():
    table = {"id": list("abcdef"), "전제": list("가나다라마바"), "가설": "식은 죽", "설명": "까닭"}
    return pd.DataFrame(table).assign(label=["수반", "모순"] * 3)


def test_korean_rows_follow_the_english_ones(save, english, korean):
    korean["hypothesis_literal"] = ["케이크 한 조각"] + [""] * 5
    frame = load_korean("file", [save(korean[::-1], "ko.csv")], english[:5])
    assert frame["premise"].tolist() == list("가나다라마")
    assert frame["hypothesis_literal"].tolist() == ["케이크 한 조각"] + ["식은 죽"] * 4
    shared = ["id", "label", "type", "split", "group"]
    assert frame[shared].equals(english[shared][:5])
    assert frame.attrs["notes"] == {"dropped: no English row with this id": 1}


def test_korean_rows_without_ids_match_by_position(save, english, korean):
    frame = load_korean("file", [save(korean.drop(columns="id"), "ko.csv")], english)
    assert dict(zip(frame["id"], frame["premise"], strict=True))["c"] == "다"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[:5], r"have no row, as \['f'\]"),
        (lambda rows: rows.assign(label="수반"), r"row 3: the label.*\['b', 'd', 'f'\]"),
        (lambda rows: rows.replace("다", ""), "row 4: the premise or the hypothesis is empty"),
        (lambda rows: rows.drop(columns="id")[:5], "5 here, 6 there"),
        (lambda rows: rows.drop(columns="id")[::-1], "row 2: the label"),
        (lambda rows: rows.drop(columns=["id", "label"]), "takes a label column"),
    ],
)
def test_korean_rows_that_do_not_match_are_refused(save, english, korean, spoil, message):
    with pytest.raises(DataError, match=f"ko.csv.*{message}"):
        load_korean("file", [save(spoil(korean), "ko.csv")], english)
