"""The processors, cross-fitting, and the generators."""

import math

import pandas as pd
import pytest
import torch
from test_encoder import configured
from transformers import AutoModelForMaskedLM

from legible.models.decoding import greedy, likeliest
from legible.models.device import processes
from legible.models.hub import ModelError, Pretrained
from legible.models.packing import Example
from legible.models.training import Recipe
from legible.nile import quality
from legible.nile.controls import swapped, without_cross_fitting
from legible.nile.crossfit import out_of_fold, with_folds
from legible.nile.generators import (
    Generator,
    generator_kind,
    train_generator,
    without_repeats,
    write_explanations,
)
from legible.nile.mask_filling import fill_masks, mask_logits
from legible.nile.processors import LABEL_NAMES, LABELS, aggregate, append, independent
from legible.study import explaining
from legible.study.run import Run

ENGLISH, KOREAN = explaining.sample("en"), explaining.sample("ko")


def test_processors_by_hand():
    table = {"yes": [1.0, 2.0], "no": [3.0, 5.0], "수반: yes 모순: no": [7.0, 8.0]}

    def scores(processor):
        return processor(
            lambda texts: torch.tensor([table[t] for t in texts]), ["yes"], ["no"], LABEL_NAMES["ko"]
        )

    assert scores(independent).tolist() == [[1, 3]]
    assert scores(aggregate)[0].tolist() == pytest.approx(
        [math.log(math.e + math.e**5), math.log(math.e**3 + math.e**2)]
    )
    assert scores(append).tolist() == [[7, 8]]


@pytest.mark.parametrize("folds", [1, 2])
@pytest.mark.parametrize("per_label", [False, True])
def test_no_generator_explains_a_row_whose_twin_it_was_trained_on(
    folds, per_label, tiny_profile, monkeypatch
):
    changes = {"explained_folds": folds, "generator_per_label": per_label, "nli_train_rows": 0}
    run = Run("any", str(tiny_profile), changes)

    def instead(function, rows, *args, start=None):
        """A generator is its training rows, and it writes which labels and sentences those had."""
        if function is train_generator:
            return {"model": rows}
        learned, labels = args[:2]
        texts = {*learned["premise"], *learned["hypothesis"]}
        seen = rows["premise"].isin(texts) | rows["hypothesis"].isin(texts)
        said = [f"{len(learned)} of {sorted(set(learned['label']))}, seen: {own}" for own in seen]
        return rows[["id"]].assign(**{f"t_{label[0]}": said for label in labels})

    monkeypatch.setattr(run, "cached", instead)
    rows = explaining.inference_rows(run, "en")
    rows = explaining.with_explanations(run, rows, explaining.train_generators(run, rows, "en"))
    for label in LABELS:
        learned = f"28 of {[label]}" if per_label else f"56 of {sorted(LABELS)}"
        assert set(rows[f"t_{label[0]}"].dropna()) == {f"{learned}, seen: False"}
    assert rows["split"][rows["t_e"].isna()].tolist() == ["train"] * 56 * (2 - folds)


def test_without_cross_fitting_a_training_row_meets_the_generator_that_learned_it():
    rows = with_folds(ENGLISH.query("split == 'train'"), ENGLISH.query("split == 'validation'"))
    changed = without_cross_fitting(rows)
    assert changed.query("split == 'train' and fold == 0").index.equals(out_of_fold(rows, 0).index)
    assert changed.query("split != 'train'").equals(rows.query("split != 'train'"))


@pytest.mark.parametrize(
    ("model", "rows", "language"), [("t5", ENGLISH, "en"), ("gpt2", ENGLISH, "en"), ("bert", KOREAN, "ko")]
)
def test_each_kind_of_generator_learns_to_write_for_its_pair_and_label(
    model, rows, language, models, tmp_path
):
    pairs, said = rows.iloc[[0, 100]], rows["explanation"].iloc[[0, 30, 60, 100]].str.split().str[1].tolist()
    rows = (
        pairs.drop(columns="label")
        .merge(pd.DataFrame({"label": LABELS}), how="cross")
        .assign(explanation=said)
    )
    recipe = Recipe(200, 4, 1e-2, precision="float32")
    trained = train_generator(rows, Pretrained.named(str(models / model)), language, 20, recipe, tmp_path)
    written = write_explanations(pairs, trained["model"], precision="float32").set_index("id")
    assert written.loc[pairs["id"]].to_numpy().ravel().tolist() == said


def test_a_generator_without_tokens_for_the_language_is_refused(models):
    with pytest.raises(ModelError, match="no tokens"):
        Generator(models / "t5", "ko", 20).examples(ENGLISH[:4].assign(explanation="ความหมายไม่ตรงกัน"))


def test_an_encoder_that_never_learned_to_fill_masks_is_refused(models):
    with pytest.raises(ModelError, match="cannot generate"):
        generator_kind(models / "nli")


@pytest.fixture(params=["bert", "xlm-roberta"])
def masked(request):
    return AutoModelForMaskedLM.from_config(configured(request.param)).to(processes().device).eval()


def plain_next_scores(network, source, written):
    """transformers' own model, on the text so far and one mask. The prompt is read both ways."""
    ids = torch.tensor([[*source, *written, 4]], device=network.device)
    visible = torch.ones(ids.shape[1], ids.shape[1], device=network.device).tril()
    visible[:, : len(source)] = 1
    return network(input_ids=ids, attention_mask=visible.log()[None, None]).logits[0, -1]


def test_one_pass_scores_each_token_as_a_pass_of_its_own_would(masked):
    examples = [Example((5, 6, 7), [8], [9, 10, 11]), Example((12, 13, 14, 15, 16, 17), [8, 18], [19])]
    plain = [
        plain_next_scores(masked, one.source, [*one.cue, *one.output[:place]])
        for one in examples
        for place in range(len(one.output))
    ]
    words = torch.arange(8, 30, device=masked.device)
    assert torch.allclose(mask_logits(masked, examples, 4, words), torch.stack(plain)[:, words], atol=1e-3)


def test_filling_masks_in_a_batch_writes_what_the_plain_loop_does(masked):
    sources = [(2, *torch.randint(5, 50, (length,)).tolist(), 3) for length in (1, 7, 3, 4, 9, 2)]
    requests = [Example(source, cue) for source in sources for cue in ([8], [9, 10])]

    def plain(request, end):
        allowed, written = sorted({*range(20, 40), *request.source[1:-1]}), []
        while len(written) < 9 and end not in written:
            written.append(
                allowed[plain_next_scores(masked, request.source, [*request.cue, *written])[allowed].argmax()]
            )
        return written

    commonest = pd.Series([token for one in requests for token in plain(one, None)]).value_counts().index
    for end in commonest[:3]:
        ours = fill_masks(masked, requests, 9, likeliest, mask=4, end=end, vocabulary=range(20, 40))
        assert ours == [plain(one, end) for one in requests] and len(set(map(len, ours))) > 1


def test_a_run_of_four_tokens_is_never_repeated():
    logits = torch.tensor([[0.0, 1, 2, 3, 4]]).repeat(3, 1)
    assert without_repeats(logits, [[1, 2, 3, 4, 1, 2, 3], [2, 3, 4, 1, 2, 3], []]).tolist() == [3, 4, 4]


def test_t5_explains_as_generate_does(models):
    generator, rows = Generator(models / "t5", "en", 24, "float32"), ENGLISH[:6].assign(label="entailment")
    generator.network.generation_config.eos_token_id, plain = generator.end, []
    for request in generator.requests(rows):
        given = torch.tensor([[0, *request.cue]], device=generator.network.device)
        text = greedy(
            generator.network,
            generator.tokenizer,
            [list(request.source)],
            24,
            decoder_input_ids=given,
            no_repeat_ngram_size=4,
        )
        plain.append(text[0].removeprefix("entailment").strip())
    assert generator.write(rows, ["entailment"])["t_e"].tolist() == plain


def test_quality_is_that_of_the_right_labels_explanation():
    gold, entailed = ENGLISH["explanation"], ENGLISH["label"] == "entailment"
    rows = ENGLISH.assign(t_e=gold.where(entailed, "x x"), t_c=gold.where(~entailed, "x x"))[:8]
    found = quality.explanation_quality(swapped(rows), rows, gold[:4].str.upper())
    means = found.groupby("source")[["chrf", "repeated_words", "recited"]].mean()
    assert means.loc["in_fold", ["chrf", "recited"]].tolist() == [100, 50]
    assert means.loc["generated", ["repeated_words", "recited"]].tolist() == [50, 0]
    assert means["chrf"]["generated"] < means["chrf"]["unrelated"] < means["chrf"]["copy"] < 100


def test_an_example_that_recites_seven_words_of_training_text_is_withheld():
    six = "two three four five six seven"
    examples = pd.DataFrame({"t_e": [f"So {six} eight"], "t_c": [six]})
    screened = quality.without_recitals(examples, pd.Series(["One two three, four five six seven eight."]))
    assert screened.iloc[0].tolist() == [quality.WITHHELD, six]


def test_a_premise_that_was_translated_in_two_ways_still_counts_as_seen(monkeypatch):
    rows = {"id": list("abc"), "split": ["train", "test", "test"], "group": list("abc"), "type": "idiom"}
    english = pd.DataFrame(rows).assign(premise=["It rained.", "It rained.", "It snowed."], hypothesis="")
    korean = english.assign(premise=["비가 왔다.", "비가 내렸다.", "눈이 왔다."])
    run = Run("any", changes={"nli_split": "test"})
    monkeypatch.setattr(run, "nli", lambda language: english)
    found = explaining.traits(run, korean[::-1])
    assert found[["id", "unseen_premise"]].to_numpy().tolist() == [["c", True], ["b", False]]
