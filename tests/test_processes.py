"""Stages as two launched processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest
import torch
import yaml
from accelerate.state import AcceleratorState
from torch.optim.optimizer import register_optimizer_step_pre_hook

from legible.data.rated import SUMMEVAL_CRITERIA
from legible.data.selection import take
from legible.data.sources import SAMPLE, SOURCES
from legible.models.device import processes
from legible.models.resume import in_chunks
from legible.models.training import Recipe, fit
from legible.study.cache import cached
from legible.study.launch import Runner
from legible.study.profile import StudyError, load_profile
from legible.summaries import grpo
from legible.summaries.instruct import Setup, finetune
from legible.summaries.lookahead import Lookahead
from legible.summaries.ppo import PPOSettings, train_ppo
from legible.summaries.prompts import score_prompt
from legible.summaries.requests import at_every_target
from legible.summaries.writing import write_summaries

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def on_the_cpu_without_two_gpus(monkeypatch):
    """Two processes cannot share one GPU. Accelerate keeps the device that it first chose until it is reset."""
    if torch.cuda.device_count() < 2:
        monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    AcceleratorState._reset_state(reset_partial_state=True)
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


def who_did_what(runner):
    def stage(folder):
        return in_chunks(
            pd.DataFrame({"n": range(7)}), lambda chunk: chunk.assign(pid=os.getpid()), folder, 2
        )

    done = cached(stage, (), {}, runner).value
    assert done["n"].tolist() == list(range(7))
    assert done["pid"].nunique() == 2 and os.getpid() not in set(done["pid"])


def test_two_processes_share_the_items_and_do_each_once():
    who_did_what(Runner(2))


def test_two_hosts_meet_through_accelerates_configuration(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    for rank in (0, 1):
        hosts = {
            "num_machines": 2,
            "machine_rank": rank,
            "main_process_ip": "127.0.0.1",
            "main_process_port": port,
        }
        launch = {"compute_environment": "LOCAL_MACHINE", "distributed_type": "MULTI_GPU", "num_processes": 2}
        (tmp_path / f"{rank}.yaml").write_text(yaml.safe_dump(hosts | launch | {"same_network": True}))
    command = [sys.executable, "-m", "legible.study.cli", "join", tmp_path / "1.yaml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as other:
        try:
            assert "Waiting" in other.stdout.readline()
            who_did_what(Runner(2, str(tmp_path / "0.yaml")))
        finally:
            other.terminate()


def test_a_launch_that_starts_too_few_processes_is_refused(tmp_path):
    alone = {
        "compute_environment": "LOCAL_MACHINE",
        "distributed_type": "MULTI_CPU",
        "num_processes": 2,
        "use_cpu": True,
    }
    (tmp_path / "alone.yaml").write_text(yaml.safe_dump(alone))
    with pytest.raises(StudyError, match=r"1 process\(es\) joined, and the profile asks for 2"):
        who_did_what(Runner(2, str(tmp_path / "alone.yaml")))


def test_two_processes_sum_their_gradients_and_resume_exactly(tmp_path, monkeypatch):
    monkeypatch.setenv("LEGIBLE_CHECKPOINT_SECONDS", "0")

    def train(folder, stop_at=None):
        # Each row has a weight of its own, so each process uses only some. No row uses the last.
        weights = torch.nn.ParameterList(torch.tensor(0.1 * row) for row in range(6)).to(processes().device)
        gradients = []

        def summed_loss(rows):
            if len(gradients) == stop_at:
                processes().wait_for_everyone()
                raise KeyboardInterrupt
            return sum((weights[row] - 1) ** 2 for row in rows)

        def note(*hooked):
            gradients.append([0 if weight.grad is None else weight.grad.item() for weight in weights])

        with register_optimizer_step_pre_hook(note), suppress(KeyboardInterrupt):
            fit(weights, summed_loss, [1] * 5, [1] * 5, Recipe(4, 5, 0.1, precision="float32"), folder)
        return gradients

    def unbroken_and_broken(folder):
        return train(folder / "unbroken"), train(folder / "broken", stop_at=2), train(folder / "broken")

    unbroken, stopped, resumed = Runner(2).call(unbroken_and_broken, (), {"folder": tmp_path}, tmp_path)
    assert unbroken[0] == pytest.approx([2 * (0.1 * row - 1) / 5 for row in range(5)] + [0])
    assert len(stopped) == 2 and stopped + resumed == unbroken


def test_two_processes_train_and_decode_as_one_does(models, articles, tmp_path):
    examples, recipe = articles.head(24), Recipe(1, 4, 3e-4, precision="float32")
    requests = at_every_target(take(articles, "test", 3, unit="groups"), [90, 70, 50, 30])

    def whole_study(folder):  # in one launch, since each costs ten seconds
        def own(name):
            (folder / name).mkdir(exist_ok=True)
            return {"folder": folder / name, "source_tokens": 48, "summary_tokens": 12}

        setup = Setup(models / "t5", "t5", 48, 12, precision="float32")
        tuned = finetune(examples, score_prompt, setup, recipe, own("tuned")["folder"])
        policy = train_ppo(
            examples, tuned["model"], setup, PPOSettings(3, 2, 2, 1e-3, 2), own("ppo")["folder"]
        )
        search = {"lookahead": Lookahead(3, 3), "folder": own("text")["folder"]}
        written = write_summaries(requests, tuned["model"], score_prompt, setup, **search)
        found = {"losses": list(tuned["curve"]["loss"]), "kl": policy["curve"]["kl"], "written": written}
        begun = grpo.train_start(examples, models / "gpt2", recipe=recipe, **own("begun"))["model"]
        group = {"reward": lambda summary, target: len(summary), "steps": 2, "rollouts": 2}
        return found | {
            "grpo": grpo.train_grpo(examples, begun, recipe=recipe, **group, **own("grpo"))["curve"]
        }

    def run_as(count):
        (folder := tmp_path / str(count)).mkdir()
        return Runner(count).call(whole_study, (), {"folder": folder}, folder)

    alone, together = run_as(1), run_as(2)
    assert together["losses"] == pytest.approx(alone["losses"], rel=1e-3)
    assert len(together["grpo"]) == len(alone["grpo"]) == 2
    kl, columns = together["kl"], ["id", "target", "summary"]
    assert len(kl) == 3 and kl[0] == pytest.approx(0, abs=1e-4) and kl[2] != 0
    assert together["written"][columns].equals(alone["written"][columns])


def rated_data(folder, articles):
    """The sample in the layouts of CLEAR, CEFR-SP, TSAR, SummEval, QAGS, TIDE and the MQM set, with made-up ratings."""
    for name in ("clear", "cefr_sp", "tsar", "summeval", "qags", "tide", "mqm_enko"):
        (folder / name).mkdir(parents=True)
    rows = articles.head(40).assign(rating=range(40))
    clear = {"ID": rows["id"], "URL": "", "Excerpt": rows["summary"], "BT_easiness": rows["rating"]}
    pd.DataFrame(clear | {"Flesch-Reading-Ease": rows["rating"]}).to_excel(
        folder / "clear/CLEAR_corpus_final.xlsx"
    )
    for name in ("train", "dev", "test"):
        lines = [f"The town has {number} boats .\t{1 + number % 6}\t2\n" for number in range(12)]
        (folder / f"cefr_sp/CEFR-SP_Wikiauto_{name}.txt").write_text("".join(lines))
    levels = {"text_id": [f"{n // 2}-x" for n in range(40)], "target_cefr": ["A2", "B1"] * 20}
    tsar = pd.DataFrame(levels).assign(original=rows["summary"][0], reference=rows["summary"])
    tsar.to_json(folder / "tsar/tsar2025_test.jsonl", orient="records", lines=True)
    lists = dict.fromkeys(["machine_summaries", "human_summaries"], ("summary", list))
    lists |= dict.fromkeys(SUMMEVAL_CRITERIA, ("rating", list))
    summeval = rows.groupby("group").agg(id=("id", "first"), text=("article", "first"), **lists)
    summeval.to_parquet(folder / "summeval/test.parquet")
    votes = [[{"response": "yes" if rating % 2 else "no"}] for rating in rows["rating"]]
    sentences = [[{"sentence": s, "responses": v}] for s, v in zip(rows["summary"], votes, strict=True)]
    rows.assign(summary_sentences=sentences).to_json(
        folder / "qags/mturk_xsum.jsonl", orient="records", lines=True
    )
    english, korean = (pd.read_json(file, lines=True).head(36)["hypothesis"] for file in SAMPLE[1:])
    files = {name: folder / path for path in pd.read_csv(SOURCES)["file"] for name in [path.split("/")[0]]}
    tide = {"idiom": english, "meaning": "plain", "source_model": ["one"] * 18 + ["two"] * 18}
    tide |= {"source_sentence": english, "translation": korean, "afl": list("fl" * 18)}
    pd.DataFrame(tide).to_csv(files["tide"], index=False)
    mqm = {"corpus": "talks", "en_source": english, "ko_reference": korean, "ko_target": korean}
    mqm |= dict.fromkeys(["accuracy", "fluency", "style", "total"], range(36))
    pd.DataFrame(mqm).to_csv(files["mqm_enko"], sep="\t", index=False)
    return folder


def test_the_paper_profile_runs_with_its_sizes_and_names_overridden(fresh, articles):
    tiny = load_profile(str(fresh.profile))
    names = [name for name in yaml.safe_load(fresh.profile.read_text()) if name != "precision"]
    changes = {name: getattr(tiny, name) for name in [*names, "articles", "nli", "nli_korean", "ratings"]}
    changes["consistency_model"] = fresh.profile.with_name("factcc")
    fresh.profile = "paper"
    changes["nli_seeds"] = [0, 1]
    settings = (word for name, value in changes.items() for word in ("-p", name, value))
    fresh.run("--data", rated_data(fresh.folder / "data", articles), *settings)
    assert fresh.table("control")["predicted_easiness"].notna().all()
    assert set(fresh.table("metric_validity")["data"]) == {
        "clear",
        "cefr",
        "cefr at equal length",
        "tsar",
        "summeval",
        "qags",
    }
    entries = json.loads((fresh.out / "manifest.json").read_text())["notebooks"]
    assert len(entries) == 7 and entries["04_lookahead"]["parameters"]["split"] == "test"
    accuracy = fresh.table("nile_accuracy").query("language == 'en'")
    assert (accuracy["seeds"] + accuracy["collapsed"]).tolist() == [2, 1, 1, 1, 1, 1, 2, 1, 1]
    assert len(fresh.table("nile_controls")) == 8
    assert set(fresh.table("translation_detectors")["data"]) == {"sample", "tide", "mqm_enko"}
    scored = pd.read_parquet(fresh.out / "scores/06_ko_nile_ns_append.parquet")["id"]
    english = pd.read_json(SAMPLE[1], lines=True)
    assert set(scored) <= set(english["id"][english["split"] == "test"])
