"""The assignments, as a student, a teacher and nbgrader meet them."""

import ast
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from legible.study import cli, places
from legible.study.assignments import for_students, sources, with_solutions, write_assignments

# For each exercise, a slip that a student might make: what in the solution is replaced, and by what.
SLIPS = {
    "flesch": ("syllables / words", "syllables / sentences"),
    "vowel_groups": ("len(marks.split())", 'marks.count("v")'),
    "sentence_length_for": (" if length >= 1 else None", ""),
    "level_prompt": ("{level_of(fre)} level", "{level_of(fre)} level of {fre:.0f}"),
    "balanced": ("own[turn % len(own)]", "own[0]"),
    "fre_delta": ("abs(fre - target)", "fre - target"),
    "gaussian_reward": ("2 * sigma**2", "sigma**2"),
    "gae": ("gamma * lam * next_advantage", "gamma * next_advantage"),
    "clipped_loss": ("-torch.minimum", "torch.minimum"),
    "even_reward": (", sigma=25", ""),
    "lookahead_rule": ("abs(fre - target)", "(fre - target)"),
    "lookahead_step": ("log_p > best\n", "True\n"),
    "worth_keeping": ("m <= miss and q >= own and (m, q) != (miss, own)", "m <= miss and q >= own"),
    "best_worst_scores": ("/ (won + lost)", "/ wins.sum()"),
    "fit_strengths": ("range(rounds)", "range(1)"),
    "elo": ("ratings[loser] - ratings[winner]", "ratings[winner] - ratings[loser]"),
    "aggregate": ("logaddexp(for_e, against_c)", "logaddexp(for_e, against_e)"),
    "margin": ("evidence[:, 0] - evidence[:, 1]", "evidence[:, 0]"),
    "paired_interval": ("(first - second)[groups", "(first - second.mean())[groups"),
    "meaning_gap": ("figure - meaning", "meaning - figure"),
    "auc": ("bad * (bad + 1) / 2", "bad * (bad - 1) / 2"),
    "precision_at": ("-scores", "scores"),
}
# The library's solution to each exercise that has one. The others have no counterpart there.
BORROWED = {
    "flesch": ("text", "library.score_text('A cat.')"),
    "vowel_groups": ("text", "library.count_syllables('cat')"),
    "level_prompt": ("summaries.prompts", "library.category_prompt(1)"),
    "gaussian_reward": ("summaries.rewards", None),
    "gae": ("summaries.ppo", None),
    "clipped_loss": ("summaries.ppo", None),
    "lookahead_rule": ("summaries.lookahead", None),
    "fit_strengths": ("ratings.ranking", "library.bradley_terry(np.ones((2, 2)) - np.eye(2), np.zeros(2))"),
    "aggregate": ("nile.processors", None),
    "paired_interval": ("stats", "library.bootstrap([1], groups=[1])"),
    "meaning_gap": ("translation.detectors", None),
    "auc": ("translation.tables", None),
}
each_assignment = pytest.mark.parametrize("source", sources(), ids=lambda path: path.stem)


def role(cell):
    return cell.metadata.get("nbgrader", {})


def name_of(cell):
    return role(cell).get("grade_id", "")


def exercises(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code" and role(cell).get("solution")]


def run_cells(notebook, keep, profile=None):
    namespace = {"__name__": "__main__"}
    for cell in notebook.cells:
        if cell.cell_type == "code" and keep(cell):
            exec(cell.source, namespace)
            namespace["profile"] = str(profile)
    return namespace


def up_to_the_experiment(notebook):
    return run_cells(notebook, role)


def with_slip(source, exercise):
    notebook = with_solutions(source)
    [cell] = [cell for cell in exercises(notebook) if name_of(cell) == exercise]
    assert SLIPS[exercise][0] in cell.source
    cell.source = cell.source.replace(*SLIPS[exercise])
    return notebook


def test_every_notebook_has_an_assignment_with_all_its_parts():
    assert [path.name for path in sources()] == [path.name for path in places.notebooks()]
    names = []
    for source in sources():
        notebook = with_solutions(source)
        own, text = list(map(name_of, exercises(notebook))), "\n".join(cell.source for cell in notebook.cells)
        assert len(own) >= 3 and set(own) - set(BORROWED)
        assert all(part in text for part in ("**Goals.**", "**Time:**", "## Open task", "| --- |"))
        assert re.search(r"\| --- \|\n\|", text), "the published table has no rows"
        names += own
    assert names == list(SLIPS)


@each_assignment
def test_a_students_copy_gives_nothing_away_and_stops_at_its_first_blank(source):
    teacher, student = with_solutions(source), for_students(with_solutions(source))
    nbformat.validate(student)
    for theirs, ours in zip(student.cells, teacher.cells, strict=True):
        assert not theirs.get("outputs") and "### " not in theirs.source
        for secret in re.findall(r"### BEGIN [A-Z ]+\n(.*?)\n *### END", ours.source, re.DOTALL):
            assert max(secret.splitlines(), key=len).strip() not in theirs.source
    with pytest.raises(NotImplementedError, match=f"Write {name_of(exercises(student)[0])} in place of"):
        run_cells(student, lambda cell: True)


@each_assignment
def test_the_solution_passes_and_each_slip_fails_its_own_visible_check_with_a_hint(source):
    up_to_the_experiment(with_solutions(source))
    for exercise in map(name_of, exercises(with_solutions(source))):
        notebook = with_slip(source, exercise)
        [check] = [
            cell
            for cell in for_students(with_solutions(source)).cells
            if name_of(cell) == f"check_{exercise}"
        ]
        namespace = run_cells(notebook, lambda cell: role(cell) and not role(cell)["grade"])
        with pytest.raises(AssertionError, match=r"Hint: \S+"):
            exec(check.source, namespace)


@pytest.mark.parametrize("exercise", BORROWED)
def test_an_answer_that_calls_the_librarys_solution_fails(exercise):
    [notebook] = [own for own in map(with_solutions, sources()) if exercise in map(name_of, own.cells)]
    module, call = BORROWED[exercise]
    namespace = up_to_the_experiment(notebook)
    own, library = namespace[exercise], import_module(f"legible.{module}")

    def leaning(*args, **kwargs):
        eval(call, namespace | {"library": library})
        return own(*args, **kwargs)

    namespace[exercise] = leaning if call else getattr(library, exercise)
    [check] = [cell for cell in notebook.cells if name_of(cell) == f"check_{exercise}"]
    with pytest.raises(AssertionError, match="calls the library's"):
        exec(check.source, namespace)


@pytest.mark.slow
@each_assignment
def test_each_function_of_the_student_changes_the_experiments_result(source, tiny_profile, tmp_path):
    # A quoted explanation names its label after its first quotation, so it must not be cut.
    (profile := tmp_path / "longer.yaml").write_text(f"base: {tiny_profile}\nnli_tokens: 48")

    def result(notebook):
        return run_cells(notebook, lambda cell: not name_of(cell).startswith("check_"), profile)["result"]

    right = result(with_solutions(source))
    assert right.equals(result(with_solutions(source)))
    for exercise in map(name_of, exercises(with_solutions(source))):
        assert not right.equals(result(with_slip(source, exercise))), exercise


def test_writing_again_keeps_a_students_work(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["legible", "assignments", str(tmp_path / "week 1")])
    assert cli.main() == 0
    worked, lost, *_ = sorted((tmp_path / "week 1").iterdir())
    worked.write_text("my work"), lost.unlink(), capsys.readouterr()
    assert cli.main() == 0 and worked.read_text() == "my work" and lost.exists()
    printed = capsys.readouterr()
    assert printed.out.count("Wrote") == 1 and printed.err.count("Kept") == 6


@pytest.mark.parametrize(
    ("name", "code", "options", "message"),
    [
        ("gea.py", "", ["--course"], "has gea.py. Name each file after one of: aggregate"),
        ("gae.txt", "", ["--course"], "has no .py file"),
        ("gae.py", "x = (", ["--course"], "gae.py, line 1"),
        ("gae.py", "", [], "--hidden goes with --course"),
    ],
)
def test_private_checks_that_would_not_run_are_refused(
    name, code, options, message, tmp_path, monkeypatch, capsys
):
    (tmp_path / name).write_text(code)
    monkeypatch.setattr(
        sys, "argv", ["legible", "assignments", f"{tmp_path}/new", "--hidden", str(tmp_path), *options]
    )
    assert cli.main() == 1 and message in capsys.readouterr().err and not (tmp_path / "new").exists()


@pytest.mark.slow
def test_nbgrader_gives_the_solution_full_marks_and_a_blank_copy_none(tiny_profile, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # nbgrader runs alembic

    def nbgrader(*words):
        done = subprocess.run(
            [sys.executable, "-m", "nbgrader", *words], cwd=course, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    def hand_in(student, source, notebook):
        for cell in notebook.cells:
            if "parameters" in cell.metadata.get("tags", []):
                cell.source = f"profile = {str(tiny_profile)!r}"
            elif "experiment" in cell.metadata.get("tags", []) and student != "solver":
                cell.source = ""  # it carries no points, and takes seconds
        (folder := course / "submitted" / student / source.stem).mkdir(parents=True)
        nbformat.write(notebook, folder / source.name)

    course, private = tmp_path / "course", tmp_path / "private"
    private.mkdir()
    (private / "flesch.py").write_text('expect(flesch(1, 1, 1), 121.22, "a secret")', encoding="utf-8-sig")
    write_assignments(course, course=True, hidden=private), write_assignments(tmp_path / "student")
    for source in sources():
        solved = nbformat.read(tmp_path / "student" / source.name, 4)
        hand_in("blank", source, nbformat.read(tmp_path / "student" / source.name, 4))
        for blank, answer in zip(exercises(solved), exercises(with_solutions(source)), strict=True):
            blank.source = ast.unparse(ast.parse(answer.source))
        hand_in("solver", source, solved)
        if source.stem == "01_data":
            exercises(solved)[0].source = exercises(solved)[0].source.replace(
                "return", "return 0 if words == 1 else"
            )
            hand_in("caught", source, solved)
    nbgrader("generate_assignment", "*"), nbgrader("autograde", "*"), nbgrader("export")

    grades = pd.read_csv(course / "grades.csv").pivot(
        index="assignment", columns="student_id", values="score"
    )
    full = [
        sum(role(c)["points"] for c in with_solutions(s).cells if "check_" in name_of(c)) for s in sources()
    ]
    assert grades["solver"].tolist() == full and grades["blank"].tolist() == [0] * 7
    assert grades["caught"]["01_data"] == full[0] - 2
    assert "a secret" not in (course / "release/01_data/01_data.ipynb").read_text(encoding="utf-8")
    for graded in course.glob("autograded/solver/*/*.ipynb"):
        assert '"output_type": "error"' not in graded.read_text(encoding="utf-8"), graded.name
