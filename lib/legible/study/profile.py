"""A profile: every number and name that differs between runs, checked when loaded."""

import codecs
import difflib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from legible.study import places
from legible.study.progress import notify

LARGEST_PROFILE = 100_000  # bytes
DATA_SETS = {  # any other value of these settings is the user's own file
    "articles": ("sample", "cnn_dailymail", "cnn_dailymail_full"),
    "nli": ("sample", "flute"),
    "nli_korean": ("sample", "flute_ko", "translate"),
    "ratings": ("simulated", "public"),
    "rewriter": ("shipped", "train"),
}
MODELS = (
    "summary_model",
    "rewriter_model",
    "curve_model",
    "causal_model",
    "bertscore_model",
    "consistency_model",
    "coherence_model",
    "easiness_encoder",
    "english_generator",
    "korean_generator",
    "english_encoder",
    "korean_encoder",
    "english_pair_model",
    "korean_pair_model",
    "translation_model",
    "translation_encoders",
    "detector_encoder",
)
PATHS = (*DATA_SETS, *MODELS, "ratings_key", "accelerate_config")
# Settings of earlier versions. A profile that has them loads, with a notice.
REMOVED = [
    *("shortening_tries", "untrained_model", "prompted_model", "decode_batch", "lookahead_sweep"),
    *("sweep_articles", "steering_examples", "steering_rate", "loop_examples", "loop_rate", "tally_rate"),
    *("calibration_articles", "steered_ppo_steps", "steered_ppo_prompts", "steered_ppo_rate"),
    *("classifier", "reader_layers", "reader_epochs", "reader_rate", "generator_layers", "decoder_only"),
    "ours_explanations",
]


class StudyError(Exception):
    """Something that the user can mend, said in full by the message."""


def _distinct(values: list[int]) -> list[int]:
    if not values or len(set(values)) < len(values):
        raise ValueError("give one or more values, and each only once")
    return values


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("no such encoding; Korean Excel writes cp949") from None


Encoding = Annotated[str, AfterValidator(_known_encoding)]
Count = Annotated[int, Field(ge=1)]
Size = Annotated[int, Field(ge=0)]  # 0: all
Rate = Annotated[float, Field(gt=0, le=1, strict=False)]  # YAML reads 1e-4 as text
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Name = Annotated[str, Field(min_length=1)]
Ablation = Literal["premise_only", "hypothesis_only", "gold", "nearest", "in_fold", "filtered", "negatives"]


class Profile(BaseModel):
    """`params/quick.yaml` explains each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    split: Literal["validation", "test"]
    nli_split: Literal["validation", "test"]
    seed: Seed
    precision: Literal["auto", "float32", "bfloat16"]
    dropout: bool
    processes: Annotated[int, Field(ge=1, le=1024)]
    accelerate_config: str
    minutes: dict[str, Annotated[float, Field(gt=0)]]

    articles: Name
    article_columns: dict[str, str]
    nli: Name
    nli_columns: dict[str, str]
    nli_korean: Name
    nli_korean_columns: dict[str, str]
    ratings: Name
    ratings_columns: dict[str, str]
    ratings_key: str
    best_rank: Literal["lowest", "highest"] | None
    encoding: Encoding | dict[Literal["articles", "nli", "nli_korean", "ratings"], Encoding]
    clear: bool
    rated_summaries: bool

    levels: bool
    summary_model: Name
    adapters: Literal["shipped", "new"]
    instruct_in: Literal["decoder", "encoder"]
    targets: Annotated[list[Annotated[int, Field(ge=0, le=120)]], AfterValidator(_distinct)]
    train_articles: Size
    eval_articles: Size
    few_articles: Count
    judged_articles: Size
    example_articles: Count
    source_tokens: Annotated[int, Field(ge=32, le=16_384)]
    summary_tokens: Annotated[int, Field(ge=4, le=1024)]
    instruct_epochs: Count
    instruct_batch: Count
    instruct_rate: Rate
    curve_model: Name
    curve_examples: list[Count]
    curve_rate: Rate
    ppo_steps: Count
    ppo_prompts: Count
    ppo_rollouts: Annotated[int, Field(ge=2)]  # a rollout is judged against the others for its article
    ppo_epochs: Count
    ppo_rate: Rate
    ppo_credit: Literal["discounted", "whole"]
    causal_model: Name
    causal_source_tokens: Annotated[int, Field(ge=8, le=16_384)]
    causal_examples: Size
    causal_rate: Rate
    grpo_steps: Count
    grpo_rate: Rate
    lookahead_k: Annotated[int, Field(ge=1, le=100)]
    lookahead_n: Size
    lookahead_w: Annotated[float, Field(ge=0)]
    drafts: Annotated[int, Field(ge=1, le=1000)]
    rewriter: Name
    rewriter_model: Name

    bertscore_model: Name
    bertscore_layer: Count
    consistency_judge: Literal["question", "entailment", "factcc", "unieval"]
    consistency_model: Name
    coherence_judge: Literal["flow", "unieval"]
    coherence_model: Name
    easiness_encoder: Name
    easiness_layers: Count
    judge_split: Literal["validation", "test"]

    raters: Annotated[int, Field(ge=3, le=1000)]
    rater_minutes: Annotated[int, Field(ge=5, le=600)]

    nile_generators: Literal["train", "shipped"]
    english_generator: Name
    korean_generator: Name
    english_encoder: Name
    korean_encoder: Name
    english_pair_model: Name
    korean_pair_model: Name
    translation_model: Name
    detector_encoder: Name
    rated_translations: bool
    translation_encoders: dict[Name, Name]
    translation_epochs: Count
    trained_layers: Size
    explained_folds: Literal[1, 2]
    generator_per_label: bool
    generator_batch: Count
    nli_ablations: list[Ablation]
    nli_train_rows: Size
    nli_eval_rows: Size
    nli_tokens: Annotated[int, Field(ge=4, le=120)]  # four such texts must fit an encoder's 512
    nli_batch: Count
    nli_seeds: Annotated[list[Seed], AfterValidator(_distinct)]
    english_generator_epochs: Count
    english_generator_rate: Rate
    korean_generator_epochs: Count
    korean_generator_rate: Rate
    classifier_epochs: Count
    classifier_rate: Rate
    post_hoc_epochs: Count
    post_hoc_rate: Rate
    translation_rate: Rate


def refuse_unknown(names: Iterable[object], known: Iterable[str], where: str) -> None:
    choices = list(known)
    for name in names:
        if name not in choices and name not in REMOVED:
            nearest = difflib.get_close_matches(str(name), choices, n=1, cutoff=0)[0]
            raise StudyError(f"{where}: there is no parameter {name!r}. Did you mean {nearest!r}?")


def load_profile(profile: str, changes: Mapping[str, Any] | None = None) -> Profile:
    """A named profile or a YAML file, with `changes` on top. Changes may be text, as `-p` gives them."""
    path = profile_path(profile)
    settings, changes = _read(path, ()), dict(changes or {})
    refuse_unknown(changes, Profile.model_fields, "-p")
    for name, value in changes.items():
        if (
            name not in REMOVED
            and isinstance(value, str)
            and Profile.model_fields[name].annotation is not str
        ):
            changes[name] = _parse(value, f"-p {name}")
    settings |= _with_full_paths(changes, Path.cwd())
    removed = [name for name in REMOVED if name in settings]
    if isinstance(ablations := settings["nli_ablations"], list) and "quoted" in ablations:
        settings["nli_ablations"] = [name for name in ablations if name != "quoted"]
        removed.append("the ablation quoted")
    if removed:
        notify(f"These settings no longer exist, and are ignored: {', '.join(removed)}.")
    try:
        return Profile(**{name: value for name, value in settings.items() if name not in removed})
    except ValidationError as error:
        faults = [
            f"{'-p' if fault['loc'][0] in changes else f'{path.name}:'} {fault['loc'][0]}: {fault['msg']}"
            + ("" if fault["type"] == "missing" else f" (got {fault['input']!r})")
            for fault in error.errors()
            if not (fault["loc"][0] == "encoding" and fault["type"] == "dict_type")
            if not (fault["loc"][0] == "encoding" and isinstance(fault["input"], dict))
        ]
        raise StudyError("\n".join(faults)) from None


def profile_path(profile: str, beside: Path = Path()) -> Path:
    named = {path.stem: path for path in sorted((places.sources() / "params").glob("*.yaml"))}
    path = named.get(profile, beside / Path(profile).expanduser())
    if not path.is_file():
        raise StudyError(f"There is no profile {profile!r}. Name a YAML file, or one of: {', '.join(named)}.")
    return path.resolve()


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        # YAML would keep the last of two values in silence.
        names = [name.value for name, _ in node.value]
        for place, (name, _) in enumerate(node.value):
            if name.value in names[:place]:
                raise yaml.MarkedYAMLError(problem=f"{name.value} is set twice", problem_mark=name.start_mark)
        return super().construct_mapping(node, deep)


def _parse(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise StudyError(f"{where} is not valid YAML: {error}") from None


def _read(path: Path, above: tuple[Path, ...]) -> dict[str, Any]:
    if path in above:
        raise StudyError(f"{path.name} is its own base. Base it on quick, cpu or paper.")
    if path.stat().st_size > LARGEST_PROFILE:
        raise StudyError(
            f"{path.name} is over {LARGEST_PROFILE:,} bytes. Is it a profile, and not a data file?"
        )
    settings = _parse(path.read_bytes(), path.name) or {}
    if not isinstance(settings, dict):
        raise StudyError(f"{path.name} must hold lines of the form `name: value`.")
    refuse_unknown(settings, ["base", *Profile.model_fields], path.name)
    base = str(settings.pop("base", "quick"))
    inherited = (
        {} if path == profile_path("quick") else _read(profile_path(base, path.parent), (*above, path))
    )
    return inherited | _with_full_paths(settings, path.parent)


def _with_full_paths(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A profile's files are found from the profile's own folder, so that it means the same from anywhere."""

    def in_full(name: str, value: Any) -> Any:
        if not (value and isinstance(value, str)) or value in DATA_SETS.get(name, ()):
            return value
        path = folder / Path(value).expanduser()
        return str(path.resolve()) if name not in MODELS or path.is_dir() else value

    return _with_paths(settings, in_full)


def recorded(profile: Profile) -> dict[str, Any]:
    """The settings as a run stores them: files by name alone, since their contents are fingerprinted."""
    return _with_paths(
        profile.model_dump(), lambda _, path: f"./{Path(path).name}" if Path(path).is_absolute() else path
    )


def _with_paths(settings: dict[str, Any], change: Callable[[str, Any], Any]) -> dict[str, Any]:
    changed = dict(settings)
    for name in settings.keys() & PATHS:
        value = settings[name]
        changed[name] = (
            {key: change(name, part) for key, part in value.items()}
            if isinstance(value, dict)
            else change(name, value)
        )
    return changed
