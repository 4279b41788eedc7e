import pytest
import yaml

from legible.study.profile import REMOVED, Profile, StudyError, load_profile, recorded


def test_the_three_profiles_load():
    quick, cpu, paper = map(load_profile, ["quick", "cpu", "paper"])
    assert [p.articles for p in (quick, cpu, paper)] == ["sample", "cnn_dailymail", "cnn_dailymail_full"]
    assert (paper.instruct_rate, paper.source_tokens, paper.lookahead_k) == (5e-4, 1024, 5)


def test_text_from_the_command_line_becomes_the_declared_type():
    changes = {"targets": "[90, 30]", "dropout": "false", "ppo_rate": "1e-5", "summary_model": "007"}
    profile = load_profile("paper", changes)
    assert [getattr(profile, name) for name in changes] == [[90, 30], False, 1e-5, "007"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ppo_step": "4"}, "Did you mean 'ppo_steps'"),
        ({"ppo_steps": "many"}, "-p ppo_steps.*integer.*'many'"),
        ({"ppo_steps": "true"}, "-p ppo_steps"),
        ({"ppo_steps": "0"}, "greater than or equal to 1"),
        ({"ppo_rate": ".nan"}, "-p ppo_rate"),
        ({"targets": "[90, 90]"}, "only once"),
        ({"targets": "[90, 30"}, "-p targets is not valid YAML"),
        ({"dropout": "maybe"}, "boolean"),
        ({"split": "train"}, "'validation' or 'test'"),
        ({"encoding": "hangul-ish"}, "cp949"),
        ({"encoding": "{nli: hangul-ish}"}, "cp949"),
        ({"encoding": "{korean: cp949}"}, "'nli_korean'"),
        ({"best_rank": "first"}, "'lowest' or 'highest'"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(changes, message):
    with pytest.raises(StudyError, match=message):
        load_profile("quick", changes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("taregts: [90]", "mine.yaml.*Did you mean 'targets'"),
        ("seed: 1\nseed: 2", "seed is set twice"),
        ("seed: -1", "mine.yaml: seed"),
        ("base: mine.yaml", "its own base"),
        ("base: gpu", "no profile 'gpu'"),
        ("- seed", "name: value"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("#" * 100_001, "over 100,000 bytes"),
    ],
    ids=range(8),
)
def test_a_bad_profile_is_refused(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(StudyError, match=message):
        load_profile(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_finds_its_files_from_its_own_folder(encoding, tmp_path):
    (tmp_path / "model").mkdir()
    text = "base: cpu\r\narticles: 기사.csv\r\nsummary_model: model\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    profile = load_profile(str(tmp_path / "mine.yaml"))
    assert (profile.articles, profile.summary_model) == (str(tmp_path / "기사.csv"), str(tmp_path / "model"))
    assert profile.nli == "flute" and str(tmp_path) not in str(recorded(profile))


def test_a_profile_of_the_first_release_loads_with_one_notice_of_the_settings_that_are_gone(
    first_release, monkeypatch, capsys
):
    stored = yaml.safe_load((first_release / "mine.yaml").read_text(encoding="utf-8"))
    gone = {*(stored.keys() - Profile.model_fields.keys()), "old_rate", "old_steps", "the ablation quoted"}
    monkeypatch.setattr("legible.study.profile.REMOVED", (*REMOVED, "old_rate", "old_steps", "never_used"))
    (first_release / "more.yaml").write_text("base: mine.yaml\nold_rate: 0.1\nseed: 4")
    for _ in range(2):
        profile = load_profile(str(first_release / "more.yaml"), {"old_steps": "3"})
    [notice] = capsys.readouterr().out.splitlines()
    assert set(notice.rpartition(": ")[2].rstrip(".").split(", ")) == gone
    assert (profile.seed, profile.targets) == (4, stored["targets"])
