"""The assignments, as a student, a teacher and nbgrader meet them."""

import os
import re
import shutil
import subprocess
import sys
from copy import deepcopy
from importlib import import_module
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell

from legible import score_text
from legible.study import cli, places
from legible.study.assignments import for_students, sources, with_solutions, write_assignments
from legible.study.grading import expect, own_work, share_earned, share_passed
from legible.study.submissions import restore_cells

HANDED_OUT = Path(__file__).parent / "handed_out"
TEACHING = Path(__file__).parents[1] / "docs/teaching.md"
# For each exercise, a slip that a student might make: what in the solution is replaced, and by what.
SLIPS = {
    "flesch": ("syllables / words", "syllables / sentences"),
    "vowel_groups": ("len(marks.split())", 'marks.count("v")'),
    "sentence_length_for": (" if length >= 1 else None", ""),
    "level_prompt": ("{level_of(fre)} level", "{level_of(fre)} level of {fre:.0f}"),
    "balanced": ("group[turn % len(group)]", "group[0]"),
    "fre_delta": ("abs(fre - target)", "fre - target"),
    "gaussian_reward": ("2 * sigma**2", "sigma**2"),
    "gae": ("gamma * lam * next_advantage", "gamma * next_advantage"),
    "clipped_loss": ("-torch.minimum", "torch.minimum"),
    "even_reward": (", sigma=25", ""),
    "lookahead_rule": ("abs(fre - target)", "(fre - target)"),
    "lookahead_step": ("log_p > best\n", "True\n"),
    "worth_keeping": (" and (m, q) != (miss, quality)", ""),
    "best_worst_scores": ("/ (won + lost)", "/ wins.sum()"),
    "fit_strengths": ("range(rounds)", "range(1)"),
    "elo": ("ratings[loser] - ratings[winner]", "ratings[winner] - ratings[loser]"),
    "aggregate": ("logaddexp(for_e, against_c)", "logaddexp(for_e, against_e)"),
    "margin": ("evidence[:, 0] - evidence[:, 1]", "evidence[:, 0]"),
    "paired_interval": ("(first - second)[groups", "(first - second.mean())[groups"),
    "meaning_gap": ("figure - meaning", "meaning - figure"),
    "auc": ("ones * (ones + 1) / 2", "ones * (ones - 1) / 2"),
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
    "auc": ("stats", None),
}
each_assignment = pytest.mark.parametrize("source", sources(), ids=lambda path: path.stem)


def role(cell):
    return cell.metadata.get("nbgrader", {})


def name_of(cell):
    return role(cell).get("grade_id", "")


def exercises(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code" and role(cell).get("solution")]


def run_cells(notebook, keep, **parameters):
    namespace = {"__name__": "__main__"}
    for cell in notebook.cells:
        if cell.cell_type == "code" and keep(cell):
            exec(cell.source, namespace)
            namespace |= parameters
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


@each_assignment
def test_the_solution_earns_every_mark_and_a_blank_copy_none(source):
    for answers, share in (with_solutions(source), 1), (for_students(with_solutions(source)), 0):
        namespace = run_cells(answers, lambda cell: role(cell) and not role(cell)["grade"])
        checks = [cell for cell in with_solutions(source).cells if name_of(cell).startswith("check_")]
        assert {share_passed(cell.source, namespace) for cell in checks} == {share}


@pytest.mark.parametrize("source", [*sources(), *sorted((HANDED_OUT / "course").glob("*.ipynb"))])
def test_an_untouched_stub_or_a_constant_earns_nothing(source):
    def earned(body):
        answers = for_students(with_solutions(source))
        for cell in exercises(answers):
            cell.source = re.sub(r"raise NotImplementedError.*", body, cell.source)
        namespace = run_cells(answers, lambda cell: role(cell) and not role(cell)["grade"])
        checks = {name_of(cell): cell.source for cell in with_solutions(source).cells}
        names = map(name_of, exercises(answers))
        return {share_earned(name, checks[f"check_{name}"], namespace) for name in names}

    for body in r"\g<0>", "pass", "return None", "return 0", "return 0.5", "return 1", "return ''":
        assert earned(body) == {0}, body


@pytest.mark.parametrize(
    ("answer", "share"), [("abs(x)", 1), ("x", 1 / 2), ("1 if x > 0 else 1 / 0", 1 / 2), ("1", 0)]
)
def test_a_real_attempt_keeps_its_share(answer, share):
    namespace = {"expect": expect, "size": eval(f"lambda x: {answer}")}
    assert share_earned("size", "expect(size(1), 1, '')\nexpect(size(-2), 2, '')", namespace) == share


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
def test_each_function_of_the_student_changes_the_experiments_result(source, finished, models):
    tiny = {"models": f"{finished.out}/models/", "encoder": models / "bert"}

    def result(notebook):
        found = run_cells(notebook, lambda cell: not name_of(cell).startswith("check_"), **tiny)
        # A tiny model may write the same after training, so the curve counts too.
        return pd.concat([found["result"], found.get("policy", {}).get("curve")])

    right = result(with_solutions(source))
    assert right.equals(result(with_solutions(source)))
    for exercise in map(name_of, exercises(with_solutions(source))):
        assert not right.equals(result(with_slip(source, exercise))), exercise


@each_assignment
def test_an_assignment_imports_only_names_that_the_manual_promises(source):
    promised = (
        (TEACHING.parent / "extending.md").read_text(encoding="utf-8").partition("## Names that stay")[2]
    )
    code = "\n".join(cell.source for cell in with_solutions(source).cells if cell.cell_type == "code")
    imported = re.findall(r"^from (legible\S*) import (.+)", code, re.MULTILINE)
    assert imported and "import legible" not in code
    for module, names in imported:
        [row] = re.findall(rf"^\| `{re.escape(module)}` \|.*", promised, re.MULTILINE)
        assert [name for name in names.split(", ") if f"`{name}`" not in row] == []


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


def test_a_copy_of_the_first_release_still_runs_its_exercises_and_checks():
    copies = sorted((HANDED_OUT / "course").glob("*.ipynb"))
    assert len(copies) == 7
    for copy in copies:
        up_to_the_experiment(nbformat.read(copy, 4))


@pytest.mark.parametrize(
    ("code", "share"),
    [
        ("expect(1, 1, '')\nassert True", 1),
        ("expect(1, 2, '')\nexpect(1 / 0, 1, '')\nwith own_work('f'):\n    expect(3, 3, '')", 1 / 3),
        ("for n in 1, 2:\n    expect(n, 2, '')\nexpect(1, 1, '')", 1 / 2),
        ("expect(1, 1, '')\nraise ValueError", 1 / 2),
        ("x = 1 / 0\nexpect(1, 1, '')", 0),
        ("expect(1, 1, '')\nwith own_work('score_text'):\n    expect(score_text('A cat.').words, 2, '')", 0),
        ("expect(1, 1, '')\nwith own_work('score_text'):\n    score_text('A cat.').wrds", 0),
        ("print('a warning', file=sys.stderr)\nexpect(1, 1, '')", 1),
    ],
)
def test_each_check_earns_its_share_and_a_borrowed_answer_nothing(code, share, capsys):
    namespace = {"expect": expect, "own_work": own_work, "score_text": score_text, "sys": sys}
    assert share_passed(code, namespace) == pytest.approx(share)
    assert not capsys.readouterr().err


def marks_after_restoring(cells):
    released = for_students(nbformat.read(HANDED_OUT / "course/01_data.ipynb", 4)).cells
    notes, namespace, marks = restore_cells(cells, released), {}, 0
    assert sorted(filter(None, map(name_of, cells))) == sorted(filter(None, map(name_of, released)))
    for cell in cells:
        if cell.cell_type == "code" and "experiment" not in cell.metadata.get("tags", []):
            marks += share_passed(cell.source, namespace) * role(cell).get("points", 0)
    return marks, notes


def test_no_copied_deleted_or_retyped_cell_costs_a_mark():
    solved = nbformat.read(HANDED_OUT / "solved.ipynb", 4).cells
    blank = for_students(nbformat.read(HANDED_OUT / "course/01_data.ipynb", 4)).cells
    assert marks_after_restoring(deepcopy(solved)) == (7, [])
    assert marks_after_restoring(deepcopy(blank)) == (0, [])
    for at, cell in enumerate(solved):
        before, after = solved[:at], solved[at + 1 :]
        accidents = [
            [*before, cell, cell, *after],
            [cell, *solved],
            [*before, cell, blank[at], *after],
            [*before, blank[at], *after, cell],
        ]
        if role(cell).get("solution") and cell.cell_type == "code":
            accidents.append([*before, new_code_cell(cell.source), *after[1:]])  # its check is gone too
        else:
            accidents.append(before + after)
        for number, cells in enumerate(accidents):
            marks, notes = marks_after_restoring([deepcopy(cell) for cell in cells])
            assert marks == 7 and bool(notes) == bool(role(cell)), (at, number)
    assert marks_after_restoring([new_code_cell(c.source) for c in solved if c.cell_type == "code"])[0] == 7


@pytest.mark.parametrize("blank_kept", [True, False])
def test_a_retyped_answer_can_use_the_imports_of_its_blank(blank_kept):
    teacher = nbformat.read(HANDED_OUT / "course/04_lookahead.ipynb", 4)
    notebook, released = for_students(deepcopy(teacher)), for_students(deepcopy(teacher)).cells
    blank = exercises(notebook)[0]
    retyped = new_code_cell(exercises(teacher)[0].source.removeprefix("import math"))
    notebook.cells = [retyped, blank] if blank_kept else [retyped]
    restore_cells(notebook.cells, [cell for cell in released if name_of(cell) == "lookahead_rule"])
    assert run_cells(notebook, lambda cell: True)["lookahead_rule"](-1, 70, 70, 25) == -1


def test_a_written_answer_is_marked_whichever_copy_of_its_cell_holds_it():
    released = for_students(with_solutions(sources()[0])).cells
    [question] = [cell for cell in released if name_of(cell) == "question"]
    cells = [deepcopy(cell) for cell in (question, *released, question)]
    cells[-1].source = "My answer."
    restore_cells(cells, released)
    assert [cell.source for cell in cells if name_of(cell) == "question"] == ["My answer."]


class Course:
    """An nbgrader course, and the commands of docs/teaching.md."""

    def __init__(self, folder):
        self.folder = folder

    def nbgrader(self, *words, fails=False):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # it runs alembic
        done = subprocess.run(
            [sys.executable, "-m", "nbgrader", *words],
            cwd=self.folder,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert bool(done.returncode) == fails, done.stderr
        return done.stderr

    def hand_in(self, student, assignment, text):
        (folder := self.folder / "submitted" / student / assignment).mkdir(parents=True)
        (folder / f"{assignment}.ipynb").write_text(text, encoding="utf-8")

    def grades(self, assignment):
        self.nbgrader("export")
        rows = pd.read_csv(self.folder / "grades.csv").query("assignment == @assignment")
        return dict(zip(rows["student_id"], rows["score"], strict=True))


@pytest.mark.slow
def test_a_class_is_graded_whatever_its_files_have_been_through(tmp_path, monkeypatch):
    (private := tmp_path / "private").mkdir()
    (private / "flesch.py").write_text('expect(flesch(1, 1, 1), 121.22, "a secret")', encoding="utf-8-sig")
    course = Course(tmp_path / "course")
    write_assignments(course.folder, course=True, hidden=private)
    course.nbgrader("generate_assignment", "01_data")
    released = (course.folder / "release/01_data/01_data.ipynb").read_text(encoding="utf-8")
    assert "a secret" not in released

    honest = nbformat.read(
        HANDED_OUT / "solved.ipynb", 4
    )  # from the first release, whose set-up has other imports
    [theirs], [ours] = (
        [c for c in nb.cells if name_of(c) == "setup"] for nb in (honest, nbformat.reads(released, 4))
    )
    theirs.source = ours.source
    solved = nbformat.writes(honest)
    handed_in = {
        "a_cut_file": solved[:2000],
        "blank": nbformat.writes(for_students(with_solutions(sources()[0]))),
        "caught": solved.replace("return 206", "return 0 if words == 1 else 206"),
        "constant": re.sub(r"raise NotImplementedError[^\n]*\)", "return None", released),
        "copied": (HANDED_OUT / "copied_cell.ipynb").read_text(encoding="utf-8"),
        "deleted": (HANDED_OUT / "deleted_check.ipynb").read_text(encoding="utf-8"),
        "edited": released.replace("expect(", "print("),
        "zoe": solved,
    }
    for student, text in handed_in.items():
        course.hand_in(student, "01_data", text)
    log = course.nbgrader("autograde", "01_data", fails=True)
    assert re.findall(r"error processing assignment '01_data' for student '(\w+)'", log) == ["a_cut_file"]
    warned = re.findall(r"WARNING\] (\w+), 01_data", log)
    assert set(warned) == {"copied", "deleted", "edited"} and "checksum" not in log

    monkeypatch.chdir(course.folder)  # the manual's way to enter a written mark gives ada 2.5
    [entering] = re.findall(r"```python\n(from nbgrader.*?)```", TEACHING.read_text("utf-8"), re.DOTALL)
    exec(entering.replace("03_rl", "01_data").replace("ada", "zoe"), {})
    assert "return None" in handed_in["constant"]
    expected = {"blank": 0, "caught": 7 - 2 / 4, "copied": 7, "deleted": 7, "edited": 0, "zoe": 7 + 2.5}
    assert course.grades("01_data") == {"a_cut_file": 0, "constant": 0, **expected}

    course.nbgrader("generate_feedback", "01_data", "--student", "caught")
    feedback = (course.folder / "feedback/caught/01_data/01_data.html").read_text(encoding="utf-8")
    assert "3 of 4 checks passed" in feedback and "a secret" in feedback


@pytest.mark.slow
@pytest.mark.parametrize("course_is", ["kept", "new"])
def test_a_copy_of_the_first_release_gets_full_marks_though_its_experiment_fails(course_is, tmp_path):
    course, copy = Course(tmp_path), HANDED_OUT / "course/02_instruct.ipynb"
    if course_is == "kept":
        (tmp_path / "source/02_instruct").mkdir(parents=True)
        shutil.copy(copy, tmp_path / "source/02_instruct")
    write_assignments(tmp_path, course=True)
    solved = for_students(nbformat.read(copy, 4))
    for cell, answered in zip(solved.cells, nbformat.read(copy, 4).cells, strict=True):
        if cell in exercises(solved):
            cell.source = answered.source
        elif "experiment" in cell.metadata.get("tags", []):
            cell.source = f"import legible.a_module_that_is_gone\n{cell.source}"
    course.hand_in("ada", "02_instruct", nbformat.writes(solved))
    course.nbgrader("generate_assignment", "02_instruct")
    course.nbgrader("autograde", "02_instruct")
    graded = (tmp_path / "autograded/ada/02_instruct/02_instruct.ipynb").read_text(encoding="utf-8")
    assert "ModuleNotFoundError" in graded and course.grades("02_instruct") == {"ada": 7}
