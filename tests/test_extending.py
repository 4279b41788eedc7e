"""The examples of docs/extending.md, as they stand there, on tiny models."""

import re

import nbformat
import pandas as pd
import pytest
from conftest import ROOT
from test_study import edit, own_checkout

from legible import load_summarizer
from legible.models.hub import ModelError
from legible.study import summarizing
from legible.study.profile import StudyError
from legible.study.run import Run

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text("utf-8"), re.DOTALL)
TALK, REWARD, SUMMARIZER, FROM_FILE, PROCESSOR = EXAMPLES


def on_tiny_models(example, finished):
    namespace = {}
    exec(example.replace('"score_instruct"', repr(str(finished.out / "models/score_instruct"))), namespace)
    return namespace


def test_each_example_has_at_most_ten_lines():
    assert max(len(list(filter(None, example.splitlines()))) for example in EXAMPLES) <= 10


def test_a_trained_model_writes_what_its_run_stored(finished):
    model = on_tiny_models(TALK, finished)["model"]
    stored = pd.read_json(finished.out / "examples/02_system_score_instruct.jsonl", lines=True)
    model = load_summarizer(model.adapter, source_tokens=48, summary_tokens=12, precision="float32")
    assert model.greedy(stored["article"], stored["target"]) == stored["summary"].tolist()
    with pytest.raises(
        ModelError, match="one of: category_instruct, no_control, score_instruct, score_instruct_ppo"
    ):
        load_summarizer("score")
    with pytest.raises(ValueError, match="a list of articles"):
        model.greedy("It rained.", [70])


def test_your_own_reward_is_what_the_policy_earns(finished):
    policy = on_tiny_models(REWARD, finished)["policy"]
    assert (policy["curve"]["reward"] < 0).all() and policy["curve"]["kl"].iloc[-1] != 0


def test_your_own_summarizer_and_a_file_of_summaries_become_rows_with_intervals(study):
    own_checkout(study)
    asked = summarizing.requests(Run("any", str(study.profile)))
    asked.assign(summary="The cat sat on the mat.").to_csv(study.folder / "summaries.csv")
    notebook = nbformat.read(path := study.folder / "notebooks/04_lookahead.ipynb", 4)
    place = next(n for n, cell in enumerate(notebook.cells) if cell.source.startswith("## Result"))
    from_file = FROM_FILE.replace('"summaries.csv"', repr(str(study.folder / "summaries.csv")))
    notebook.cells.insert(
        place, nbformat.v4.new_code_cell(f"{SUMMARIZER}\n{from_file}", metadata={"tags": ["compute"]})
    )
    nbformat.write(notebook, path)
    study.run("--only", "04")
    control = study.table("control").set_index("system")
    assert control.loc["theirs", "fre_delta"] == pytest.approx(116.145 - 60)
    assert control.loc["mine", "lo"] < control.loc["mine", "fre_delta"] < control.loc["mine", "hi"]


@pytest.mark.parametrize("rows", [slice(1, None), [0, *range(12)]], ids=["one missing", "one twice"])
def test_each_request_needs_exactly_one_summary(rows, tiny_profile):
    def write(requests):
        return requests.assign(summary="It rained.").iloc[rows]

    with pytest.raises(StudyError, match="no summary, or more than one, for 1 request"):
        summarizing.evaluate(Run("any", str(tiny_profile)), "theirs", write)


@pytest.mark.slow
def test_your_own_processor_gets_its_rows(study):
    own_checkout(study)
    edit(
        study.folder / "notebooks/06_korean_nile.ipynb",
        "processors = [independent, aggregate, append]",
        PROCESSOR,
    )
    study.run("--only", "06")
    assert len(study.table("nile_accuracy").query("processor == 'margin'")) == 4
