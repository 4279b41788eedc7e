"""The package outside its checkout."""

import os
import shutil
import site
import subprocess
import sys
import venv

import pytest
from conftest import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_in_an_empty_folder(origin, tiny_profile, tmp_path):
    def call(*command, **options):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout

    project, empty = tmp_path / "project", tmp_path / "empty"
    shutil.copytree(
        ROOT, project, ignore=shutil.ignore_patterns(".venv", ".git", "outputs", "*_cache", "__pycache__")
    )
    shutil.copytree(ROOT / "outputs/cpu/tables", project / "outputs/cpu/tables")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if origin == "wheel":
        call(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, project)
        [source] = tmp_path.glob("*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Copy"]):
            call("git", *words, cwd=project)
        source = f"git+{project.as_uri()}"
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    call(*pip, "--python", python, "install", "--no-deps", source)
    shutil.rmtree(project)
    # The dependencies are borrowed from this environment, without its link to the checkout.
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    empty.mkdir()
    assert call(python, "-c", "import legible; print(legible.__file__)", cwd=empty).startswith(str(packages))
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    call(python.with_name("legible"), "run", tiny_profile, "--only", "01,02", cwd=empty, env=offline)
    assert (empty / "outputs/tiny-local/tables/instruct_control.csv").is_file()
    assert len(list((packages / "legible/notebooks").glob("*.ipynb"))) == 7
    assert call(python.with_name("legible"), "assignments", "week", cwd=empty).count("Wrote") == 7
