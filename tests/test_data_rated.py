"""Each reader on a few invented rows in its publisher's layout."""

import json

import pandas as pd

from legible.data import rated


def write(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return [folder / name]


def test_clear(tmp_path):
    row = {"ID": 4, "Title": "T", "Excerpt": "A cat sat.", "BT_easiness": -0.5, "Flesch-Reading-Ease": 81.7}
    rows = [row | {"ID": 4 + number, "URL": url} for number, url in enumerate(["book", "", "book", ""])]
    pd.DataFrame(rows).to_excel(tmp_path / "clear.xlsx", index=False)
    frame = rated.read_clear([tmp_path / "clear.xlsx"])
    assert frame.iloc[0].tolist() == ["4", "4", "A cat sat.", -0.5, 81.7]
    assert frame["group"].tolist() == ["4", "5", "4", "7"]


def test_summeval_pairs_each_summary_with_its_own_ratings(tmp_path):
    row = {
        "id": "x",
        "text": "Story .",
        "machine_summaries": ["one", "two"],
        "human_summaries": ["r", "s", "t"],
    }
    row |= {"consistency": [1, 5], "coherence": [2, 4], "fluency": [3, 3], "relevance": [4, 2]}
    pd.DataFrame([row, row | {"id": "y"}]).to_parquet(tmp_path / "test.parquet")
    frame = rated.read_summeval([tmp_path / "test.parquet"])
    assert frame.iloc[3].tolist() == ["y-1", "y", 1, "Story .", "two", ["r", "s", "t"], 5, 4, 3, 2]


def test_qags_takes_the_majority_of_each_sentence(tmp_path):
    votes = {"One.": ["yes", "yes", "no"], "Two.": ["no", "no", "no"]}
    sentences = [{"sentence": s, "responses": [{"response": r} for r in said]} for s, said in votes.items()]
    files = write(tmp_path, "qags.jsonl", json.dumps({"article": "Story.", "summary_sentences": sentences}))
    assert rated.read_qags(files)[["summary", "supported"]].values.tolist() == [["One.\nTwo.", 0.5]]


def test_tide_counts_in_threes_before_it_drops_empty_rows(tmp_path):
    text = (
        "idiom,meaning,source_model,source_sentence,translation,afl,correctness\n"
        "on ice,delayed,palm,put on ice,,x,\n"
        ",,palm,The plan was [[put on ice]],계획이 미뤄졌다,f,0\n"
        ",,palm,The fish was [[put on ice]],생선을 얼음에 올렸다,l,0\n"
    )
    frame = rated.read_tide(write(tmp_path, "ko.csv", text))
    assert frame[["idiom", "meaning", "kind", "english", "rendering"]].values.tolist() == [
        ["on ice", "delayed", "figurative", "The plan was put on ice", "figurative"],
        ["on ice", "delayed", "literal", "The fish was put on ice", "literal"],
    ]
    assert frame.attrs["notes"] == {"dropped: no translation": 1}


def test_mqm_rates_the_target_and_not_the_reference(tmp_path):
    text = (
        "corpus\ten_source\tko_reference\tko_target\tannotation\taccuracy\tfluency\tstyle\ttotal\n"
        'TED\tIt rains. \t비가 온다.\t그것은 비다.\t"Accuracy: major\nFluency: minor"\t5\t1\t0\t6\n'
    )
    frame = rated.read_mqm(write(tmp_path, "mqm.tsv", text))
    assert frame[["english", "korean", "penalty"]].values.tolist() == [["It rains.", "그것은 비다.", 6]]


def test_cefr_sentences_lose_their_tokenizing_and_easier_is_higher(tmp_path):
    lines = "\"Stop , \" she said -LRB- in 1837 -RRB- .\t1\t2\nIt isn 't Ann 's .\t6\t6\n"
    files = [write(tmp_path, f"cefr_{name}.txt", lines)[0] for name in ("dev", "test", "train")]
    rows = rated.read_cefr(files).query("split == 'validation'")
    assert rows["easiness"].tolist() == [5.5, 1] and rows["text"].iloc[0] == '"Stop, " she said (in 1837).'


def test_tsar_orders_each_paragraph_and_its_rewrites_from_hard_to_easy(tmp_path):
    lines = [
        {"text_id": f"7-{level.lower()}", "original": "Hard.", "target_cefr": level, "reference": text}
        for level, text in [("A2", "Easy."), ("B1", "Middling.")]
    ]
    rows = rated.read_tsar(write(tmp_path, "tsar.jsonl", "\n".join(map(json.dumps, lines))))
    assert rows[["group", "text", "easiness"]].values.tolist() == [
        ["7", "Hard.", 0],
        ["7", "Middling.", 1],
        ["7", "Easy.", 2],
    ]
