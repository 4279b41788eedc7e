"""The seven notebooks through `legible run` and plain papermill, on tiny models."""

import codecs
import json
import os
import re
import shutil
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from conftest import ROOT

from legible import score_text
from legible.data.published import published
from legible.study import cli, places

SYSTEMS = [
    "no_control",
    "category_instruct",
    "score_instruct",
    "score_instruct_ppo",
    "grpo_start",
    "grpo",
    "score_instruct_lookahead",
    "no_control_lookahead",
    "best_of_k",
    "reference",
    "lead_3",
    "extractive_select",
    "ours",
]


def new_stages(study, *words):
    before = study.stages()
    printed = study.run(*words)
    return sorted(name.rpartition("-")[0] for name, _ in study.stages() - before), printed


def own_checkout(study):
    """Notebooks and profiles in the folder that the run starts from, where a reader can edit them."""
    for name in ("notebooks", "params"):
        shutil.copytree(ROOT / name, study.folder / name)


def edit(notebook, old, new):
    content = nbformat.read(notebook, 4)
    [cell] = [cell for cell in content.cells if old in cell.source]
    cell.source = cell.source.replace(old, new)
    nbformat.write(content, notebook)


def test_the_run_shows_progress_and_says_what_to_open(finished):
    assert " left | 01_data" in finished.printed and finished.printed.count(": done in ") == 7
    assert finished.printed.rstrip().endswith("lab out/04_lookahead.ipynb")


def test_tables_have_their_documented_rows(finished):
    control, nile, effect = map(finished.table, ["control", "nile_accuracy", "translation_effect"])
    assert control["system"].tolist() == SYSTEMS
    assert control["n"].tolist() == [
        2 if re.search("grpo|lookahead|best_of_k|ours", name) else 3 for name in SYSTEMS
    ]
    assert len(finished.table("control_by_level")) == len(SYSTEMS) * 4
    assert len(nile) == len(nile.drop_duplicates(["language", "variant", "processor"])) == 14 + 4
    assert len(effect.drop_duplicates(["train_text", "test_text"])) == 5
    assert control[["consistency", "coherence"]].stack().between(0, 1).all()
    claims = finished.table("claims").groupby("source")["claim"].agg(list)
    assert claims.tolist() == [list(range(1, 13)), [1, 2, 3]]
    assert finished.table("claims")["trained_on"].notna().all() and len(finished.table("extensions")) == 7
    assert finished.table("rating_ranks")["simulated"].all()


def test_control_is_the_mean_miss_of_the_stored_text(finished):
    written = pd.read_json(finished.out / "text/04_system_score_instruct_lookahead.jsonl", lines=True)
    misses = [abs(score_text(row.summary).fre - row.target) for row in written.itertuples()]
    assert len(misses) == 8
    assert finished.table("control").set_index("system")["fre_delta"][
        "score_instruct_lookahead"
    ] == pytest.approx(sum(misses) / 8, rel=1e-5)


@pytest.mark.parametrize("source", places.notebooks(), ids=lambda path: path.stem)
def test_an_executed_notebook_opens_with_its_answer_and_holds_no_debris(source, finished):
    executed, cells = finished.out / source.name, nbformat.read(source, 4).cells
    assert not any(cell.get("outputs") for cell in cells)
    done = nbformat.read(executed, 4).cells
    assert [cell.source for cell in done] == [cell.source for cell in cells]
    assert "<b>Answer.</b>" in done[2].outputs[0].data["text/html"]
    text = executed.read_text(encoding="utf-8") + (finished.out / "manifest.json").read_text()
    text = re.sub(r'"image/png": "[^"]*"', "", text)  # base64 can spell anything
    for debris in (
        str(finished.folder),
        str(finished.profile.parent),
        str(ROOT),
        "Warning",
        "it/s",
        "stderr",
    ):
        assert debris not in text


def test_a_fresh_run_exports_with_its_answers_and_a_gallery(study, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["legible", "export", str(study.out)])
    assert cli.main() == 0
    index = (study.out / "html/index.html").read_text(encoding="utf-8")
    assert index.count("<b>Answer.</b>") == 7 and 'href="gallery.html"' in index


def test_the_audit_opens_in_a_spreadsheet_and_its_scores_hold_no_text(finished):
    sheet = finished.out / "text/07_audit.csv"
    suspects, flags = pd.read_csv(sheet), pd.read_parquet(finished.out / "scores/07_audit.parquet")
    assert sheet.read_bytes().startswith(codecs.BOM_UTF8) and suspects["suspicion"].is_monotonic_decreasing
    assert len(suspects) and set(suspects["id"]) == set(flags["id"][flags["flagged"]])
    for file in (finished.out / "scores").glob("0[67]_*"):
        texts = pd.read_parquet(file).select_dtypes(exclude=["number", "bool"])
        assert not texts.map(lambda text: " " in text).any(axis=None), file.name


def test_scores_hold_no_text_and_the_manifest_says_how_they_came_about(finished):
    for file in (finished.out / "scores").iterdir():
        assert not {"article", "summary", "reference", "premise", "hypothesis", "t_e"} & set(
            pd.read_parquet(file)
        )
    entry = json.loads((finished.out / "manifest.json").read_text())["notebooks"]["03_rl"]
    assert entry["parameters"]["ppo_steps"] == 3 and "nli_batch" not in entry["parameters"]
    assert list(entry["read"]) == ["02_instruct"] and "articles" in entry["inputs"]
    training, *_ = [stage for stage in entry["stages"] if stage["function"] == "train_ppo"]
    assert training["seconds"] > 0 and training["peak_mb"] > 100
    assert (finished.out / "models/score_instruct/adapter_model.safetensors").is_file()


def test_a_second_run_with_edited_prose_and_figures_trains_nothing(study):
    own_checkout(study)
    edit(study.folder / "notebooks/02_instruct.ipynb", "Every reference has", "Each reference has")
    edit(study.folder / "notebooks/03_rl.ipynb", '"PPO step"', '"step of PPO"')
    before, figures = study.files("tables", "scores"), study.files("figures")
    stages, printed = new_stages(study)
    assert stages == [] and "stale" not in printed and study.files("tables", "scores") == before
    assert [path.name for path, now in study.files("figures").items() if now != figures[path]] == [
        "ppo_curves.png"
    ]


@pytest.mark.slow
def test_a_changed_parameter_reruns_what_depends_on_it_and_marks_the_rest_stale(study):
    stages, printed = new_stages(study, "--only", "02,03", "-p", "ppo_steps", "2")
    assert set(stages) == {"count_metrics", "score_pairs", "train_ppo", "write_summaries"}
    assert stages.count("write_summaries") == 2
    assert [line.split()[0] for line in printed.splitlines() if "stale" in line] == [
        "04_lookahead",
        "05_human_eval",
    ]
    refusal = study.run("--only", "04", fails=True)
    assert "ppo_steps = 2, which is now 3" in refusal and "--only 03" in refusal


def test_a_readers_reward_retrains_ppo_alone_and_gets_its_own_name(study):
    own_checkout(study)
    reward = "def brief(summary, target):\n    return -len(summary)\nrewards = [gaussian_reward, brief]"
    edit(study.folder / "notebooks/03_rl.ipynb", "rewards = [gaussian_reward]", reward)
    stages, _ = new_stages(study, "--only", "03,04")
    assert [name for name in stages if name.startswith("train")] == ["train_ppo"]
    assert study.table("control")["system"].tolist() == [
        *SYSTEMS[:4],
        "score_instruct_ppo_brief",
        *SYSTEMS[4:],
    ]
    own, default = (
        pd.read_parquet(study.out / f"scores/03_steps_score_instruct_ppo{n}.parquet") for n in ("_brief", "")
    )
    assert own["reward"].max() < 0 <= default["reward"].min()


@pytest.mark.slow
def test_replay_rebuilds_a_published_run_with_no_model_cache_or_network(study):
    own_checkout(study)
    before = study.files("tables")
    stored = shutil.copytree(study.out, study.folder / "outputs/quick", ignore=shutil.ignore_patterns("text"))
    shutil.rmtree(stored / "tables"), shutil.rmtree(study.cache)
    environment = study.environment | {"HF_HOME": str(study.folder / "no-models")}
    command = [sys.executable, "-m", "legible.study.cli", "run", "quick", "--replay"]
    done = subprocess.run(command, cwd=study.folder, env=environment, capture_output=True, text=True)
    assert "This is a replay of outputs/quick:" in done.stdout and done.returncode == 0, done.stderr
    study.out = study.folder / "outputs/quick-local"
    assert study.files("tables") == before
    assert not study.cache.exists() and not (stored / "tables").exists()


def test_a_folder_of_saved_answers_gives_the_papers_table(study):
    [key] = (study.out / "ratings/key").iterdir()
    design, returned = json.loads(key.read_text()), study.folder / "returned"
    returned.mkdir()
    for share, screens in enumerate(design["shares"], 1):
        answers = []
        for number, screen in enumerate(screens, 1):
            first, last = ("ABC"[screen["systems"].index(end(screen["systems"]))] for end in (min, max))
            picks = {"readability": (first, last), "informativeness": (last, first)}
            for criterion, pick in picks.items():
                best, worst = screen["check"] or pick
                answers.append({"screen": number, "criterion": criterion, "best": best, "worst": worst})
        saved = {"format": "legible-ratings", "version": 1, "batch": design["batch"], "share": share}
        saved |= {"rater": "test", "simulated": True, "answers": answers}
        (returned / f"{share}.json").write_text(json.dumps(saved))
    study.run("--only", "05", "-p", "ratings", returned, "-p", "ratings_key", key)
    table = study.table("rating_paper_layout")
    assert list(table)[:6] == list(published("ribeiro2023_human"))
    assert set(table["target"].dropna()) == {30, 90} and table["system"].iloc[0] == "category_instruct"
    assert table["readability_mu"].idxmax() == table["informativeness_mu"].idxmin() == 0
    assert key.exists()


def papermill(study, notebook, *words):
    command = [sys.executable, "-m", "papermill", ROOT / "notebooks" / f"{notebook}.ipynb", "done.ipynb"]
    command += ["-p", "profile", study.profile, "-p", "out", study.out, *words]
    return subprocess.run(command, cwd=study.folder, env=study.environment, capture_output=True, text=True)


def test_plain_papermill_runs_a_notebook_and_parses_its_parameters(study):
    done = papermill(study, "02_instruct", "-p", "targets", "[90, 30]", "-p", "dropout", "false")
    assert done.returncode == 0, done.stderr
    cells = nbformat.read(study.folder / "done.ipynb", 4).cells
    assert [out for cell in cells for out in cell.get("outputs", []) if out.output_type == "stream"] == []
    assert set(pd.read_parquet(study.out / "scores/02_system_no_control.parquet")["target"]) == {90, 30}


def test_plain_papermill_names_the_command_for_a_missing_result_and_refuses_a_misspelling(fresh):
    message = papermill(fresh, "04_lookahead").stderr
    assert f"Run: legible run {fresh.profile} --out {fresh.out} --only 02" in message
    assert "Did you mean 'ppo_steps'?" in papermill(fresh, "03_rl", "-p", "ppo_step", "2").stderr


def test_a_notebook_that_ran_alone_says_what_stood_in_and_is_stale_once_the_earlier_ones_have_run(fresh):
    fresh.run("--only", "05")
    assert "published run&#x27;s summaries stand in" in (fresh.out / "05_human_eval.ipynb").read_text("utf-8")
    assert "score_instruct_ppo@90" in set(fresh.table("rating_ranks")["system"])
    assert "05_human_eval is stale: the results of 02_instruct" in fresh.run("--only", "02")


def test_the_kernel_is_the_interpreter_that_started_the_run(fresh):
    kernel = fresh.folder / "jupyter/kernels/python3"
    kernel.mkdir(parents=True)
    (kernel / "kernel.json").write_text(
        json.dumps({"argv": ["false"], "display_name": "Other", "language": "python"})
    )
    fresh.run("--only", "1", env=fresh.environment | {"JUPYTER_PATH": os.fspath(fresh.folder / "jupyter")})
    assert fresh.scores("01_article_splits")["groups"].tolist() == [32, 8, 8]
