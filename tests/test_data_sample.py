from legible.data.corpora import FLUTE_TYPES, load_articles, load_korean, load_nli
from legible.data.sources import locate


def test_the_sample_has_forty_long_articles_with_four_summaries_each(tmp_path):
    frame = load_articles("sample", locate("sample", None, tmp_path))
    assert frame["article"].nunique() >= 40
    assert frame["article"].str.split().str.len().min() >= 200
    assert set(frame.groupby("group")["summary"].nunique()) == {4}
    assert frame["id"][:4].tolist() == [f"sample-01-{target}" for target in (90, 70, 50, 30)]


def test_the_sample_has_nli_rows_of_four_types_in_both_languages(tmp_path):
    files = locate("sample", None, tmp_path)
    english = load_nli("sample", files)
    korean = load_korean("sample", files, english)
    assert len(korean) == len(english) >= 160
    assert all(set(types) == set(FLUTE_TYPES) for _, types in english.groupby("split")["type"])
    for column in ("premise", "hypothesis", "explanation"):
        assert korean[column].str.contains("[가-힣]").all()
        assert not english[column].str.contains("[가-힣]").any()
