"""What is refused before any training: a damaged manifest, unreadable data, and models that are missing or unfit."""

from typing import Any

from legible.study.profile import StudyError
from legible.study.progress import notify
from legible.study.run import Run

SUMMARIES = {"02", "03", "04"}
INSTRUCTION = 32  # tokens, at most
NLLB_COSTS = {
    f"facebook/nllb-200-distilled-{size}": f"It is a download of {gigabytes} GB, and its licence, CC BY-NC 4.0, "
    f"forbids commercial use. We estimate {hours} hours for FLUTE on two cores."
    for size, gigabytes, hours in [("600M", 2.5, 3), ("1.3B", 5.5, 7)]
}


def check_inputs(run: Run, numbers: set[str]) -> None:
    """Reads all that those notebooks will need, so that a fault shows now and not in the sixth hour."""
    run.record.entries()
    _check_data(run, numbers)
    if numbers & SUMMARIES or "05" in numbers and (run.profile.clear or run.profile.rated_summaries):
        _check_judges(run, numbers)
    if numbers & SUMMARIES:
        _check_summarizers(run, numbers)
    if "04" in numbers:
        _check_rewriter(run)
    if numbers & {"06", "07"}:
        _check_inference_models(run, numbers)


def _check_data(run: Run, numbers: set[str]) -> None:
    p = run.profile
    if numbers & {"01", *SUMMARIES}:
        run.articles()
    if numbers - {"06", "07"} and p.clear:
        run.path("clear"), run.path("cefr_sp"), run.path("tsar")
    if "05" in numbers and p.rated_summaries:
        run.path("summeval"), run.path("qags")
    if "05" in numbers and p.ratings == "public":
        run.path("reprohum"), run.path("goyal")
    elif "05" in numbers and p.ratings != "simulated":
        run.ratings()
    if "07" in numbers and p.rated_translations:
        run.path("tide"), run.path("mqm_enko")
    if numbers & {"01", "06", "07"}:
        run.nli("en")
        if not run.must_translate():
            run.nli("ko")
        elif numbers & {"06", "07"}:
            notify(_translation_notice(p.translation_model))
            run.path("translation_model")


def _translation_notice(model: str) -> str:
    cost = NLLB_COSTS.get(model, "Its model card gives its size and its licence.")
    return (
        f"There is no Korean file, so {model} will translate the English rows, once. {cost} "
        "To use a translation of your own, press Ctrl-C and add: -p nli_korean FILE"
    )


def _config(run: Run, setting: str) -> Any:
    # The imports of torch are put off: they take seconds that a replay or a refused data file need not spend.
    from transformers import AutoConfig

    return AutoConfig.from_pretrained(run.path(setting), trust_remote_code=False)


def _check_depth(run: Run, setting: str, model: str) -> None:
    if getattr(run.profile, setting) > (layers := _config(run, model).num_hidden_layers):
        raise StudyError(f"{setting}: {getattr(run.profile, model)} has only {layers} layers. Lower it.")


def _check_judges(run: Run, numbers: set[str]) -> None:
    from legible.metrics.consistency import LABELS, label_place

    p = run.profile
    if p.clear:
        _check_depth(run, "easiness_layers", "easiness_encoder")
    if not (numbers & SUMMARIES or p.rated_summaries):
        return
    _check_depth(run, "bertscore_layer", "bertscore_model")
    for measure in ("consistency", "coherence"):
        if (judge := getattr(p, f"{measure}_judge")) in LABELS:
            label_place(_config(run, f"{measure}_model"), judge)
        elif judge != "flow" and _config(run, f"{measure}_model").model_type != "t5":
            raise StudyError(
                f"{measure}_model: the {judge} judge needs a T5. Change that, or {measure}_judge."
            )


def _check_summarizers(run: Run, numbers: set[str]) -> None:
    from legible.models.stepper import check_steppable

    p = run.profile

    def check_window(setting: str, needed: int, lower: str) -> None:
        window = getattr(_config(run, setting), "max_position_embeddings", needed)  # T5 has no such limit
        if needed > window:
            raise StudyError(
                f"{getattr(p, setting)} takes {window} tokens. Lower {lower} and summary_tokens."
            )

    for setting in ["summary_model", "curve_model"] if p.curve_examples and p.levels else ["summary_model"]:
        if not (config := _config(run, setting)).is_encoder_decoder:
            raise StudyError(
                f"{setting}: {getattr(p, setting)} is not an encoder-decoder model. Name one, like T5."
            )
        check_steppable(config)
        check_window(setting, max(p.source_tokens, p.summary_tokens), "source_tokens")
    if "03" in numbers:
        from legible.nile.generators import generator_kind

        if generator_kind(run.path("causal_model")) != "causal":
            raise StudyError(f"causal_model: {p.causal_model} is not a causal model. Name one, like GPT-2.")
        check_window(
            "causal_model", p.causal_source_tokens + INSTRUCTION + p.summary_tokens, "causal_source_tokens"
        )
        if p.ppo_prompts < p.processes:
            raise StudyError(f"ppo_prompts: each of the {p.processes} processes needs an article. Raise it.")


def _check_rewriter(run: Run) -> None:
    from legible.summaries import ours

    p = run.profile
    if p.rewriter != "train":
        ours.fetch_pretrained(ours.SHIPPED if p.rewriter == "shipped" else run.path("rewriter")[0])
    elif _config(run, "rewriter_model").model_type == "t5":
        run.path("cnn_dailymail")
    else:
        raise StudyError(f"rewriter_model: {p.rewriter_model} is not a T5. Name one, like Flan-T5.")


def _check_inference_models(run: Run, numbers: set[str]) -> None:
    from legible.nile.classifier import check_encoder
    from legible.nile.generators import generator_kind

    for language in ("english", "korean"):
        generator_kind(run.path(f"{language}_generator"))
        check_encoder(run.path(f"{language}_encoder"))
        if "06" in numbers:
            check_encoder(run.path(f"{language}_pair_model"))
    if "07" in numbers:
        if _config(run, "detector_encoder").is_encoder_decoder:
            raise StudyError(f"detector_encoder: {run.profile.detector_encoder} is not an encoder. Name one.")
        for folder in run.path("translation_encoders"):
            check_encoder(folder)
