"""The judges that a profile names, as stages. Notebooks 02 to 04 use the very ones that 05 checks."""

from legible.data.rated import read_clear, read_qags, read_summeval
from legible.models import coherence, consistency, easiness
from legible.models.states import mean_states
from legible.study.run import Run
from legible.study.stages import Lazy, Stage
from legible.summaries import validity
from legible.summaries.judging import beside, judge_summaries

RATED = {
    "summeval": (read_summeval, ["consistency", "coherence", "relevance", "fluency"]),
    "qags": (read_qags, ["supported"]),
}


def _clear(run: Run) -> tuple[Stage, Stage]:
    excerpts = run.stage("reading CLEAR", read_clear, run.input("clear"))
    encoder = (run.input("easiness_encoder"), run.settings.easiness_layers)
    return excerpts, run.stage("encoding CLEAR", mean_states, excerpts["text"], *encoder)


def judged(run: Run, label: str, texts: Lazy, scores: Lazy, with_easiness: bool = False) -> Stage:
    """`scores`, with a column for each judge's reading of the `summary` and `article` in `texts`."""
    p = run.settings
    judges: dict[str, list] = {
        "consistency": [consistency.JUDGES[p.consistency_judge], run.input("consistency_model")],
        "coherence": [coherence.JUDGES[p.coherence_judge]],
    }
    if p.coherence_judge == "unieval":
        judges["coherence"].append(run.input("coherence_model"))
    if with_easiness and p.clear:
        encoder = (run.input("easiness_encoder"), p.easiness_layers)
        judges["predicted_easiness"] = [easiness.by_clear, *_clear(run), *encoder]
    columns = {
        name: run.stage(f"{label}: judging {name}", judge_summaries, texts, *judge)
        for name, judge in judges.items()
    }
    return run.stage(f"{label}: joining scores", beside, scores, **columns)


def bertscore_judge(run: Run) -> dict[str, object]:
    return {"judge": run.input("bertscore_model"), "layer": run.settings.bertscore_layer}


def rated_summaries(run: Run, name: str) -> Stage:
    """People's ratings of the summaries in SummEval or QAGS, beside our measures of them."""
    read, criteria = RATED[name]
    whole = run.stage(f"reading {name}", read, run.input(name))
    rated = run.stage(f"halving {name}", validity.half, whole, run.settings.judge_split)
    scores = run.stage(f"{name}: measuring", validity.measure_rated, rated, criteria, **bertscore_judge(run))
    return judged(run, name, rated, scores)


def rated_excerpts(run: Run) -> Stage:
    """Teachers' easiness of held-out CLEAR excerpts, beside the formulas and the learned model."""
    excerpts, encoded = _clear(run)
    split = run.settings.judge_split
    predicted = run.stage("predicting easiness", easiness.predict_held_out, excerpts, encoded, split)
    return run.stage("measuring CLEAR", validity.measure_excerpts, excerpts, predicted)
