import shutil
from functools import partial

import pandas as pd
import pytest

from legible.study import fingerprint
from legible.study.fingerprint import describe, module_digest
from legible.study.launch import Runner
from legible.study.profile import load_profile
from legible.study.run import Run
from legible.study.stages import Stage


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
        ("nile/processors.py", "X = 1", {"nile.classifier"}),
        ("models/causal.py", "X = 1", {"nile.generators"}),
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


def read(path, folder):
    with (folder.parents[1] / "calls").open("a") as calls:
        calls.write("r")
    return pd.DataFrame({"text": [path.read_text()]})


def repeat(rows, times, folder):
    with (folder.parents[1] / "calls").open("a") as calls:
        calls.write("t")
    return rows * times


def test_a_stage_reruns_for_a_changed_argument_or_file_and_for_nothing_else(tmp_path):
    def result(name, text, times):
        (tmp_path / name).write_text(text)
        rows = Stage("read", read, (tmp_path / name,), {}, Runner())
        value = Stage("repeat", repeat, (rows, times), {}, Runner()).value()
        return value["text"].item(), (tmp_path / "cache/stages/calls").read_text()

    assert result("a.txt", "x", 2) == ("xx", "rt")
    assert result("moved.txt", "x", 2) == ("xx", "rt")
    assert result("a.txt", "x", 3) == ("xxx", "rtt")
    assert result("a.txt", "y", 3) == ("yyy", "rttrt")


def test_a_stage_that_failed_is_not_taken_for_done(tmp_path):
    def flaky(folder):
        if not (folder / "tried").exists():
            (folder / "tried").touch()
            raise OSError("No space left on device")
        return pd.DataFrame({"n": [1]})

    with pytest.raises(OSError):
        Stage("flaky", flaky, (), {}, Runner()).value()
    assert Stage("flaky", flaky, (), {}, Runner()).value()["n"].item() == 1
