"""What the cache's key covers, and what becomes of damaged entries and of the user's own files."""

import hashlib
import os
import shutil
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import contents
from filelock import FileLock

from legible.models.resume import in_chunks
from legible.study import cache, fingerprint, progress
from legible.study.fingerprint import describe, module_digest
from legible.study.profile import StudyError, load_profile
from legible.study.run import Run


def cell(source):
    """The function `f`, as a notebook's cell defines it."""
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return describe(namespace["f"], {})


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return x + @",
        "def f(x, sigma=@): return x",
        "def f(x, *, sigma=@): return x",
        "sigma = @\ndef f(x): return [x / sigma for _ in 'a']",
        "weights = {'a': [@]}\nf = lambda x: weights['a']",
        "def g(): return @\ndef f(x): return g() + f(x)",
        "def make(s):\n  return lambda x: x * s\nf = make(@)",
        "import functools\nf = functools.partial(max, @)",
        "import functools\n@@functools.cache\ndef g(): return @\ndef f(): return g()",
        "import numpy as np\ntable = np.full(5000, 0); table[2500] = @\ndef f(x): return table[x]",
        "class R:\n  scale = @\n  def __call__(self): return self.scale\nf = R()",
        "class R:\n  def score(self): return self.scale\nr = R(); r.scale = @\nf = r.score",
        "class R:\n  @@property\n  def scale(self): return @\nr = R()\ndef f(): return r.scale",
        "import torch\nm = torch.nn.Linear(1, 1, False); m.weight.data.fill_(@)\ndef f(x): return m(x)",
        "import torch\nm = torch.nn.ReLU(); m.register_forward_hook(lambda *_: @)\ndef f(x): return m(x)",
        "import pandas as pd\nrows = pd.DataFrame({'a': [['x', @]]})\ndef f(): return rows",
        "import types\nc = types.SimpleNamespace(s=@)\ndef f(): return c.s",
    ],
)
def test_a_readers_function_is_known_by_its_code_and_all_that_it_captures(source):
    one, two = (source.replace("@@", "\0").replace("@", digit).replace("\0", "@") for digit in "12")
    assert cell(one) == cell("unused = 7\n\n" + one) != cell(two)


def test_a_function_that_reads_the_settings_does_not_depend_on_which_were_read():
    settings = Run("03_rl").settings
    before = describe(partial(max, settings), {})
    assert settings.ppo_steps == load_profile("quick").ppo_steps
    assert describe(partial(max, settings), {}) == before
    assert describe(partial(max, Run("03_rl", changes={"seed": 5}).settings), {}) != before


METHODS = ["summaries.instruct", "summaries.ppo", "summaries.writing", "nile.classifier", "nile.generators"]


@pytest.mark.parametrize(
    ("file", "addition", "changed"),
    [
        ("summaries/ppo.py", "X = 1", {"summaries.ppo"}),
        ("summaries/ppo.py", "# a comment", set()),
        ("summaries/lookahead.py", "X = 1", {"summaries.writing"}),
        ("text/syllables.py", "X = 1", set(METHODS[:3])),
        ("nile/processors.py", "X = 1", set(METHODS[3:])),
        ("nile/mask_filling.py", "X = 1", {"nile.generators"}),
        ("models/loading.py", "X = 1", set(METHODS)),
        ("study/figures.py", "X = 1", set()),
        ("summaries/tables.py", "X = 1", set()),
    ],
)
def test_an_edit_reaches_only_the_methods_that_import_it(file, addition, changed, tmp_path, monkeypatch):
    before = {name: module_digest(f"legible.{name}") for name in METHODS}
    package = shutil.copytree(fingerprint.PACKAGE, tmp_path / "legible")
    monkeypatch.setattr(fingerprint, "PACKAGE", package)
    (package / file).write_text((package / file).read_text(encoding="utf-8") + addition, encoding="utf-8")
    assert {name for name in METHODS if module_digest(f"legible.{name}") != before[name]} == changed


def test_tables_that_differ_in_any_way_have_different_keys():
    rows = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})
    others = [
        rows.iloc[::-1],
        rows.set_axis([5, 6]),
        rows[["b", "a"]],
        rows.rename(columns={"a": "c"}),
        rows.astype({"a": float}),
        rows.assign(a=["1", "2"]),
        rows.assign(a=[1, "2"]),
        rows.assign(b=["xy", ""]),
        rows.assign(b=["x", None]),
        rows.assign(b=["x", "nan"]),
        rows.assign(b=[np.zeros(5000), np.zeros(5000)]),
        rows.assign(b=[np.zeros(5000), 1.0 * (np.arange(5000) == 2500)]),
        rows.astype({"b": "category"}),
        rows["a"],
    ]
    keys = [repr(describe(table, {})) for table in [rows, *others]]
    assert len(set(keys)) == len(keys)
    assert repr(describe(pd.concat([rows[:1], rows[1:]], ignore_index=True), {})) == keys[0]


CAPTURES_A_MODEL = """
import sys
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
from legible.study.fingerprint import describe, digest

model, words = AutoModelForSeq2SeqLM.from_pretrained(sys.argv[1]), AutoTokenizer.from_pretrained(sys.argv[1])

def write(text):
    asked = words([text], padding=True, truncation=True, max_length=8, return_tensors="pt")
    return model.generate(asked.input_ids, max_new_tokens=2, output_hidden_states=True)

for step in (lambda: write("It rained."), lambda: model.shared.weight.data[7, 7].add_(1e-3), tuple):
    print(digest(describe(write, {})))
    step()
"""


def test_a_function_that_captures_a_model_has_one_key_in_every_process_until_a_weight_changes(models):
    def keys(seed):
        command, environment = (
            [sys.executable, "-c", CAPTURES_A_MODEL, models / "t5"],
            {"PYTHONHASHSEED": seed},
        )
        return subprocess.check_output(command, env=os.environ | environment, text=True).split()

    loaded, used, changed = keys("1")
    assert loaded == used != changed and keys("2") == [loaded, used, changed]


@pytest.fixture
def run(tmp_path):
    return Run("01_data", out=tmp_path / "out")


def calls():
    return Path(os.environ["LEGIBLE_CACHE"], "calls").read_text()


def note_call(letter):
    with Path(os.environ["LEGIBLE_CACHE"], "calls").open("a") as file:
        file.write(letter)


def read(path):
    note_call("r")
    return pd.DataFrame({"text": [path.read_text()]})


def repeat(rows, times):
    note_call("t")
    return rows * times


def train(folder):
    note_call("m")
    (folder / "out/model").mkdir(parents=True, exist_ok=True)
    (folder / "out/model/weights").write_text("123")
    (folder / "scratch").write_text("gone once it is done")
    return {"model": folder / "out/model", "curves": {0: pd.DataFrame({"loss": [2.0]})}, "steps": 3}


def test_a_call_is_made_again_for_a_changed_argument_or_file_and_for_nothing_else(run, tmp_path):
    def result(folder, text, times):
        path = tmp_path / folder / "a.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return run.cached(repeat, run.cached(read, path), times)["text"].item(), calls()

    assert result("here", "x", 2) == ("xx", "rt")
    assert result("moved", "x", 2) == ("xx", "rt")
    assert result("here", "x", 3) == ("xxx", "rtt")
    assert result("here", "y", 3) == ("yyy", "rttrt")


@pytest.mark.parametrize("library", ["scikit-learn", "scipy", "torch"])
def test_a_new_release_of_a_library_that_computes_makes_the_call_again(library, run, monkeypatch):
    run.cached(train)
    real = cache.version
    monkeypatch.setattr(cache, "version", lambda name: "99" if name == library else real(name))
    monkeypatch.setattr(cache, "versions", cache.versions.__wrapped__)
    run.cached(train)
    assert calls() == "mm"


def test_tables_folders_and_numbers_come_back_the_same_from_the_cache(run):
    for trained in (run.cached(train), run.cached(train)):
        assert contents(trained["model"].parents[1]) == {"out/model/weights": b"123"}
        assert trained["curves"][0]["loss"].item() == 2 and trained["steps"] == 3
    assert calls() == "m"


def test_what_the_cache_cannot_hold_or_compare_is_refused(run):
    with pytest.raises(StudyError, match="cannot hold a set"):
        run.cached(lambda: {1})
    with pytest.raises(StudyError, match="cannot use `run`"):
        run.cached(lambda: run.articles())


@pytest.mark.parametrize("name", ["stage.json", "result-1.parquet", "work/out/model/weights"])
@pytest.mark.parametrize("damage", [None, "", "[]"])
def test_a_damaged_entry_is_computed_again(name, damage, run, capsys):
    file = run.cached(train)["model"].parents[2] / name
    if damage is None and name == "stage.json":
        damage = "{}"
    file.unlink() if damage is None else file.write_text(damage)
    trained = run.cached(train)
    assert (trained["model"] / "weights").read_text() == "123" and trained["curves"][0]["loss"].item() == 2
    assert calls() == "mm" and "damaged" in capsys.readouterr().out


def test_a_call_that_was_killed_resumes_past_damaged_chunks_and_leaves_no_partial_file(run, tmp_path):
    def double(chunk):
        note_call(str(chunk["n"].item()))
        if calls() == "012":
            raise OSError("No space left on device")
        return chunk * 2

    def long(folder):
        assert not (folder / "checkpoint.pt").exists()
        return in_chunks(pd.DataFrame({"n": range(3)}), double, folder, 1)

    with pytest.raises(OSError):
        run.cached(long)
    [work] = tmp_path.glob("cache/stages/*/work")
    for name in ("chunk-000001.parquet", "checkpoint.pt", "../.stage.json.0123abcd.partial"):
        (work / name).write_text("cut off")
    assert run.cached(long)["n"].tolist() == [0, 2, 4] and calls() == "01212"
    assert not list(tmp_path.rglob("*.partial"))


def test_a_warning_about_the_data_is_shown_also_from_the_cache_and_a_librarys_is_not(run, capsys):
    def careful():
        warnings.warn("3 rows were cut", stacklevel=1)
        pd.DataFrame([[1, 2]], columns=["a", "a"]).to_dict()  # pandas warns of the repeated name

    with warnings.catch_warnings(record=True):
        for _ in range(2):
            progress.said.clear()
            run.cached(careful)
            assert capsys.readouterr().out == "Note: 3 rows were cut\n"


def test_clearing_deletes_what_legible_stored_and_none_of_the_users_files(
    run, first_release, legible, monkeypatch
):
    folder, entry = first_release / "cache", run.cached(train)["model"].parents[2]
    fetched = f"file,url,sha256\nclear/a.xlsx,,{hashlib.sha256(b'x').hexdigest()}\nclear/b.xlsx,,ff\n"
    (first_release / "sources.csv").write_text(fetched)
    monkeypatch.setattr("legible.data.sources.SOURCES", first_release / "sources.csv")
    ours = ["downloads/clear/a.xlsx", "downloads/hub/datasets--mteb--summeval/blobs/0"]
    lookalike = "/".join(["stages", "act-1", "work", "lines.txt"])  # laid out as a cache entry is
    mine = ["calls", "stages/plan.txt", lookalike, f"stages/{entry.name}/notes.txt"]
    mine += ["downloads/thesis.pdf", "downloads/clear/b.xlsx", "downloads/cnn_dailymail/train.parquet"]
    for name in ours + mine:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")
    (entry / "work/weights").write_bytes(bytes(3_000_000))
    assert legible("cache") == f"{folder}\n  stages: 3 MB\n  downloads: 0 MB\n"
    with FileLock(entry / "lock"):
        assert "A run is using the cache" in legible("cache", "--clear", fails=True)
    assert "stages: 0 MB" in legible("cache", "--clear")
    assert sorted(contents(folder)) == sorted(mine)
