"""A run loses nothing and changes nothing in silence: its folder, its parameters and its replay."""

import json
import shutil

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, contents
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from legible.study.notebook import parameters
from legible.study.profile import StudyError
from legible.study.record import Record
from legible.study.run import CannotReplay, Run

PARAMETERS = '# Parameters. These are the defaults.\nprofile = "quick"\ndata = ""\nout = ""\nreplay = False'


def write_notebook(folder, name, *sources, method=1):
    """A notebook in a checkout of the user's own. A source that saves scores is tagged "compute"."""
    shutil.copytree(ROOT / "params", folder / "params", dirs_exist_ok=True)
    opening = f"from legible.study.notebook import start\nrun = start({name!r}, globals(), method={method})"
    cells = [new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}), new_code_cell(opening)]
    cells += [
        new_code_cell(code, metadata={"tags": ["compute"] if "run.save" in code else []}) for code in sources
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    (folder / "notebooks").mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata=kernel), folder / "notebooks" / f"{name}.ipynb")


COUNTING = (
    "print('x', file=open('computed', 'a'), end='', flush=True)\n"
    "run.save('sizes', run.articles().groupby('split').size().reset_index(name='n'))",
    "run.table('sizes', run.load('sizes'))\nrun.finish('Counted.')",
)


def finish(folder, scores=None, tables=None, notebook="02_mine"):
    run = Run(notebook, out=folder)
    for name, value in (scores or {}).items():
        run.save(name, pd.DataFrame({"value": [value]}))
    for name, text in (tables or {}).items():
        run.file(name).write_text(text)
    run.finish("")


def set_aside(folder):
    return {name.split("/", 1)[1]: content for name, content in contents(folder / "replaced").items()}


def test_saved_scores_load_by_name_or_by_prefix_in_the_order_of_saving(tmp_path):
    finish(tmp_path, {"system_z": 1, "system_a.5": 2, "other": 3})
    run = Run("03_later", out=tmp_path)
    run.save("system_m", pd.DataFrame({"value": [4]}))
    both = run.load("system_*", "02_mine", "03_later")
    assert both.to_dict("list") == {"value": [1, 2, 4], "system": ["z", "a.5", "m"]}
    assert run.load("other", "02_mine").to_dict("list") == {"value": [3]}
    with pytest.raises(StudyError, match="No scores called other"):
        run.load("other")


def test_a_saved_model_outlives_the_cache_and_a_changed_one_is_not_used(tmp_path, legible):
    def train(folder):
        (folder / "weights").write_text("123")
        return folder

    run = Run("02_mine", out=tmp_path / "out")
    run.save_model("ours", run.cached(train))
    run.finish("")
    legible("cache", "--clear")
    folder = Run("03_later", out=tmp_path / "out").load_model("ours", "02_mine")
    assert folder == tmp_path / "out/models/ours" and contents(folder) == {"weights": b"123"}
    Run("02_mine", out=tmp_path / "out", replay=True).finish("")
    assert contents(folder) == {"weights": b"123"}
    (folder / "weights").write_text("124")
    with pytest.raises(StudyError, match="models/ours is missing or was changed"):
        Run("03_later", out=tmp_path / "out").load_model("ours", "02_mine")


@pytest.mark.parametrize("name", ["tables/control.csv", "tables/claims.csv"])
def test_a_file_that_no_run_wrote_is_never_replaced(name, tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(StudyError, match="was not written by a run"):
        finish(
            tmp_path,
            {"a": 1},
            {"tables/control.csv": "new", "tables/claims_02.csv": "source,claim,verdict\nx,1,reproduced"},
        )
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("out", ["notebooks", "my-copies"])
def test_notebooks_that_no_run_wrote_are_never_replaced(out, tmp_path, legible):
    write_notebook(tmp_path, "01_data", *COUNTING)
    shutil.copytree(tmp_path / "notebooks", tmp_path / "my-copies")
    before = contents(tmp_path)
    assert "choose another" in legible("run", "--out", out, fails=True).lower()
    assert contents(tmp_path) == before


def test_an_edited_file_and_a_system_that_is_no_longer_run_are_set_aside_and_named(tmp_path, capsys):
    finish(tmp_path, {"system_ours": 1, "system_mine": 2}, {"tables/a.csv": "1", "tables/b.csv": "1"})
    mine = (tmp_path / "scores/02_system_mine.parquet").read_bytes()
    (tmp_path / "tables/a.csv").write_text("1, and my note")
    (tmp_path / "tables/.a.csv.0123abcd.partial").write_text("left by a killed run")
    finish(tmp_path, {"system_ours": 3}, {"tables/a.csv": "2", "tables/b.csv": "2"})
    assert set_aside(tmp_path) == {"scores/02_system_mine.parquet": mine, "tables/a.csv": b"1, and my note"}
    assert contents(tmp_path / "tables") == {"a.csv": b"2", "b.csv": b"2"}
    assert "scores/02_system_mine.parquet, tables/a.csv" in capsys.readouterr().out


def test_a_replay_skips_compute_cells_and_keeps_notes_in_an_executed_notebook(tmp_path, legible):
    write_notebook(tmp_path, "01_data", *COUNTING)
    assert "Running the notebooks in notebooks." in legible("run")
    out = tmp_path / "outputs/quick-local"
    executed = nbformat.read(out / "01_data.ipynb", 4)
    executed.cells.append(new_markdown_cell("My notes"))
    nbformat.write(executed, out / "01_data.ipynb")
    (out / "tables/sizes.csv").unlink()
    assert "replaced" in legible("run", "--replay")
    assert (tmp_path / "computed").read_text() == "x"
    assert (out / "tables/sizes.csv").read_text() == "split,n\ntest,32\ntrain,128\nvalidation,32\n"
    assert list(set_aside(out)) == ["01_data.ipynb"] and b"My notes" in set_aside(out)["01_data.ipynb"]


def test_outside_a_checkout_the_run_says_which_notebooks_it_uses(legible):
    assert f"Running the installed notebooks, in {ROOT / 'notebooks'}" in legible(
        "run", "--replay", "--out", "empty", fails=True
    )


def test_the_published_run_replays_into_a_new_folder_and_only_resets_what_is_asked_for(tmp_path, legible):
    assert "This is a replay of" in legible("run", "cpu", "--replay", "--only", "01", "--out", "new")
    out, published = tmp_path / "new", ROOT / "outputs/cpu"
    assert contents(out / "tables") == contents(published / "tables") and not (out / "replaced").exists()
    for name in ("04_lookahead.ipynb", "tables/control.csv"):
        (out / name).write_text("my version")
    before = contents(out)
    assert Record(out).copy_from(Record(published))
    assert contents(out) == before


def test_a_copy_follows_the_published_run_and_a_run_of_ones_own_is_left_alone(tmp_path):
    published, copy = Record(tmp_path / "published"), Record(tmp_path / "copy")
    for value in (1, 2):
        finish(published.folder, {"a": value})
        assert copy.copy_from(published)
        assert Run("02_mine", out=copy.folder, replay=True).load("a")["value"].item() == value
    finish(copy.folder, {"a": 3})
    assert not copy.copy_from(published)
    assert Run("02_mine", out=copy.folder, replay=True).load("a")["value"].item() == 3


def test_only_the_parameter_cells_assign_settings():
    cells = [
        "",
        PARAMETERS + "\nsplit = 'test'",
        PARAMETERS + "\nseed = None",
        "# Parameters\ntargets = [90]\n",
    ]
    cells += ["for split in ['validation', 'test']:\n    seed = out = 7", "start()"]
    namespace = {"In": cells, "split": "test", "seed": 7, "out": 7}
    defaults = {"profile": "quick", "data": "", "out": "", "replay": False, "seed": None}
    assert parameters(namespace) == defaults | {"targets": [90]}
    cells += [PARAMETERS + "\nseed = None", "start()"]
    assert parameters(namespace) == defaults


def test_a_failure_that_ipython_only_prints_is_named(tmp_path, legible):
    write_notebook(tmp_path, "01_data", "%tiemit 1 + 1", "print(2)")
    printed = legible("run", fails=True)
    assert "01_data failed in cell 3" in printed and "magic function `%tiemit` not found" in printed


def test_a_text_in_both_train_and_test_is_reported(tmp_path, capsys):
    rows = [
        ("It rained.", "train"),
        ("It rained.", "test"),
        ("It snowed.", "train"),
        ("It thawed.", "validation"),
    ]
    pd.DataFrame(rows, columns=["article", "split"]).assign(summary=[*"abcd"]).to_csv(tmp_path / "leak.csv")
    news = Run("01_data", changes={"articles": str(tmp_path / "leak.csv")}).articles()
    assert news.query("split == 'train'")["article"].tolist() == ["It snowed."]
    assert "articles: 1 row(s) dropped" in capsys.readouterr().out


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:100],
        lambda text: "[]",
        lambda text: text.replace('"format": 1', '"format": "1"'),
        lambda text: text.replace('"files"', '"filez"'),
        lambda text: text.replace('"parameters"', '"parameterz"'),
        lambda text: json.dumps({"format": 1, "notebooks": []}),
    ],
)
@pytest.mark.parametrize("words", [[], ["--replay"]])
def test_a_damaged_manifest_is_refused_before_any_work(damage, words, first_release, legible):
    manifest = first_release / "run/manifest.json"
    manifest.write_text(damage(manifest.read_text()))
    before = contents(first_release)
    assert "manifest.json is damaged" in legible("run", "--out", "run", *words, fails=True)
    assert contents(first_release) == before


def test_a_run_of_the_first_release_exports_and_replays_and_stays_whole(first_release, legible):
    run = first_release / "run"
    before = contents(run)
    legible("export", "run")
    assert "<b>Answer.</b>" in (run / "html/05_human_eval.html").read_text(encoding="utf-8")
    printed = legible("run", "mine.yaml", "--replay", "--out", "run")
    now, aside = contents(run), set_aside(run)
    for name in before:
        if name.startswith("scores/"):
            assert now[name] == before[name]
        elif name.startswith("tables/"):
            assert name in now and before[name] in (now[name], aside.get(name))
    assert "tables/level_balance.csv" not in aside and "tables/rating_ranks.csv" in printed
    assert pd.read_csv(run / "tables/rating_ranks.csv")["system"][0] == "good"


def test_scores_of_an_earlier_method_are_left_alone_and_their_version_is_named(first_release, legible):
    write_notebook(first_release, "01_data", *COUNTING, method=2)
    write_notebook(first_release, "05_human_eval", "run.table('new', run.load('ratings'))\nrun.finish('')")
    before = contents(first_release / "run")
    printed = legible("run", "--replay", "--out", "run", fails=True)
    assert "01_data is left as it was" in printed and "0.1.0 (commit f6e6613) replays it" in printed
    now = contents(first_release / "run")
    assert {name for name in before if now[name] != before[name]} == {"manifest.json", "05_human_eval.ipynb"}
    assert "tables/new.csv" in now
    with pytest.raises(CannotReplay, match="no scores called newer.*f6e6613"):
        Run("01_data", out=first_release / "run", replay=True).load("newer")


def test_a_replay_computes_nothing_in_a_cell_without_the_tag(first_release):
    with pytest.raises(StudyError, match='the tag "compute"'):
        Run("01_data", out=first_release / "run", replay=True).articles()
