"""A user's files and models in a run, and what is refused before any training."""

import re
import sys

import pandas as pd
import pytest
import yaml

from legible.data.corpora import load_korean, load_nli
from legible.data.sources import SAMPLE
from legible.ratings.ranking import rank_systems
from legible.study import cli
from legible.study.run import Run


@pytest.fixture
def refusal(fresh, monkeypatch, capsys):
    def refused(*words):
        monkeypatch.chdir(fresh.folder)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        monkeypatch.setattr(sys, "argv", fresh.command(*words)[2:])
        assert cli.main() == 1
        assert not list(fresh.cache.glob("stages/train*")) and not list(fresh.out.glob("*.ipynb"))
        return capsys.readouterr().err

    return refused


@pytest.mark.parametrize(
    ("setting", "content", "parts"),
    [
        ("articles", "headline,summary\nA,B\n", ["mine.csv", "article"]),
        ("articles", "article,summary,split\nIt rained.,Rain.,train\n", ["mine.csv", "split is empty"]),
        ("nli", "premise,hypothesis,label,explanation\na,b,maybe,c\n", ["mine.csv", "row 2", "maybe"]),
        ("nli", "premise,hypothesis,label,explanation\na,b,entailment,\n", ["mine.csv", "explanation"]),
        (
            "nli_korean",
            "premise,hypothesis,explanation\n비,눈,설명\n".encode("cp949"),
            ["mine.csv", "encoding"],
        ),
        ("ratings", "a,b\n1,2\n", ["mine.csv"]),
    ],
)
def test_a_bad_file_is_refused_before_any_training(setting, content, parts, refusal, fresh):
    (fresh.folder / "mine.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    message = refusal("-p", setting, "mine.csv")
    assert all(part in message for part in parts), message


@pytest.mark.parametrize(
    ("words", "part"),
    [
        (["-p", "korean_generator", "nobody/no-such-model"], "nobody/no-such-model"),
        (["-p", "summary_model", "{models}/gpt2"], "not an encoder-decoder"),
        (["-p", "causal_model", "{models}/t5"], "not a causal model"),
        (["-p", "korean_encoder", "{models}/gpt2"], "not an encoder"),
        (["-p", "summary_model", "{models}"], "no config.json"),
        (["-p", "bertscore_layer", "9"], "only 2 layers"),
        (["-p", "consistency_judge", "factcc"], "label 'correct'"),
        (["-p", "articles", "cnn"], "cnn_dailymail"),
        (["-p", "nli_seed", "1"], "Did you mean 'nli_seeds'"),
        (["--only", "02,09"], "no notebook '09'"),
        (["--data", "nowhere"], "no folder"),
        (["--replay"], "no stored run"),
    ],
)
def test_a_bad_model_or_option_is_refused_before_any_training(words, part, refusal, models):
    assert part in refusal(*(word.format(models=models) for word in words))


def test_each_file_has_its_own_encoding(tmp_path):
    english = load_nli("sample", SAMPLE)
    korean = load_korean("sample", SAMPLE, english)[["id", "premise", "hypothesis", "explanation"]]
    english.assign(explanation="café").to_csv(tmp_path / "en.csv", index=False)
    korean.assign(explanation="똠방각하").to_csv(
        tmp_path / "ko.csv", index=False, encoding="cp949", errors="ignore"
    )
    files = {"nli": str(tmp_path / "en.csv"), "nli_korean": str(tmp_path / "ko.csv")}
    run = Run("01_data", changes=files | {"encoding": "{nli_korean: cp949}"})
    assert [set(run.nli(language)["explanation"]) for language in ("en", "ko")] == [{"café"}, {"똠방각하"}]


@pytest.mark.parametrize(("best_rank", "order"), [("lowest", ["x", "y"]), ("highest", ["y", "x"])])
def test_a_profile_says_which_rank_is_best(best_rank, order, tmp_path):
    (tmp_path / "ranks.csv").write_text("rater,item,system,rank\na,1,x,1\na,1,y,2\na,2,x,1\na,2,y,2\n")
    run = Run("05_human_eval", changes={"ratings": str(tmp_path / "ranks.csv"), "best_rank": best_rank})
    assert rank_systems(run.ratings(), draws=2)["system"].tolist() == order


def test_raters_who_fail_their_checks_are_set_aside_and_an_unread_file_is_named(first_release, legible):
    (first_release / "returned/late.zip").write_bytes(b"PK")
    printed = legible(
        "run", "--only", "05", "-p", "ratings", "returned", "-p", "ratings_key", "key", "--out", "new"
    )
    assert printed.count("late.zip") == 1
    out = first_release / "new"
    names = pd.read_json(out / "text/05_raters.jsonl", lines=True)
    flagged = pd.read_csv(out / "tables/rating_flagged.csv").merge(names)
    assert [name[:2] for name in sorted(flagged["name"])] == ["Bo", "Cy"]
    assert flagged["reason"].str.contains("failed checks").all()
    ranks = pd.read_csv(out / "tables/rating_ranks.csv").query("criterion == 'readability'")
    assert ranks["system"].tolist() == ["good", "fair", "poor"]
    assert ranks["best_worst"].tolist() == [100, 0, -100]
    assert ranks["best_worst_all_raters"].tolist() == pytest.approx([-100 / 3, 0, 100 / 3], abs=1e-3)
    executed = (out / "05_human_eval.ipynb").read_text(encoding="utf-8")
    assert not re.search("Bob|late.zip", re.sub(r'"image/png": "[^"]*"', "", executed))


@pytest.mark.slow
def test_the_study_runs_on_a_users_files_and_follows_a_change_to_them(fresh, articles):
    news = articles.drop_duplicates("group").rename(columns={"article": "Body", "summary": "Highlights"})
    news = pd.concat([news, news.head(1).assign(Highlights="")])[["Body", "Highlights"]]
    news.to_excel(fresh.folder / "news.xlsx", index=False)
    english = load_nli("sample", SAMPLE)
    english.drop(columns=["split", "group"]).assign(type="$5 <b>and $10").to_csv(
        fresh.folder / "en.csv", sep=";", index=False
    )
    korean = load_korean("sample", SAMPLE, english)[["id", "premise", "hypothesis", "explanation"]]
    korean.to_csv(fresh.folder / "ko.csv", index=False, encoding="cp949", errors="ignore")
    judgements = [
        (f"r{r}", f"i{i}", "=1+1", "<script>", "AB"[(i + r) % 4 == 0]) for r in range(3) for i in range(6)
    ]
    pd.DataFrame(judgements, columns=["rater", "item", "system_a", "system_b", "best"]).to_csv(
        fresh.folder / "r.csv", index=False
    )
    files = {"articles": "news.xlsx", "nli": "en.csv", "nli_korean": "ko.csv", "ratings": "r.csv"}
    options = {
        "base": str(fresh.profile),
        "article_columns": {"article": "Body"},
        "encoding": {"nli_korean": "cp949"},
    }
    fresh.profile = fresh.folder / "mine.yaml"
    fresh.profile.write_text(yaml.safe_dump(files | options))

    assert "articles: 1 row(s) dropped: no reference summary" in fresh.run(cwd=fresh.folder.parent)
    assert fresh.scores("01_article_splits")["rows"].sum() == 48
    assert fresh.scores("01_articles_notes")["rows"].tolist() == [1]
    assert fresh.table("instruct_control")["articles_cut"].tolist() == [3] * 3
    assert set(fresh.table("translation_effect")["test_text"]) == {"english", "natural"}
    assert (fresh.out / "scores/07_audit_sound.parquet").exists()
    alarms = fresh.table("audit_rates").set_index("type")["false_alarms"]
    assert (
        0 <= alarms["all"] <= 100 and alarms.drop("all").isna().all()
    )  # the sample has no rows of that type
    assert fresh.table("rating_ranks")["system"].tolist() == ["'=1+1", "<script>"]
    for notebook in fresh.out.glob("*.ipynb"):
        assert not any(
            markup in notebook.read_text(encoding="utf-8") for markup in ("<script>", "<b>and", "$5")
        )

    news.iloc[2:].to_excel(fresh.folder / "news.xlsx", index=False)
    printed = fresh.run("--only", "01")
    assert fresh.scores("01_article_splits")["rows"].sum() == 46
    assert (
        "02_instruct is stale: its input articles has changed" in printed
        and "06_korean_nile is" not in printed
    )
