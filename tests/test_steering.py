import copy

import numpy as np
import pandas as pd
import pytest
import tiny
import torch

import legible
from legible.data.selection import take
from legible.models.training import Recipe
from legible.summaries import ppo, steering
from legible.summaries.calibration import calibrate
from legible.summaries.instruct import whole_sentences
from legible.summaries.prompts import plain_prompt
from legible.summaries.requests import both_tails, scored_last
from legible.summaries.steered import labelled_tokens, train_steering
from legible.summaries.traits import token_traits
from legible.summaries.writing import write_summaries
from legible.text import fre_or_nan

LENGTHS = {"source_tokens": 32, "summary_tokens": 16}
EASY, HARD = "The dog ran.", "Officials investigated."
INPUTS = {"input_ids": torch.tensor([[9, 80, 1]] * 2), "decoder_input_ids": torch.tensor([[0, 7, 31]] * 2)}


@pytest.fixture(scope="module")
def steered(models, articles, tmp_path_factory):
    texts = articles["article"].unique()[:8]
    examples = pd.DataFrame(
        [(text, summary) for text in texts for summary in (EASY, HARD)], columns=["article", "summary"]
    )
    options = {
        "recipe": Recipe(25, 4, 0.05, precision="float32"),
        "folder": tmp_path_factory.mktemp("steered"),
    }
    return train_steering(examples, models / "t5", **options, **LENGTHS)["model"]


def test_a_reference_is_cut_between_sentences():
    words, summary = tiny.tokenizer(), "The river rose .\nThe town was safe .\nThe school shut ."
    two = len(words("The river rose. The town was safe.").input_ids)
    assert whole_sentences(words, summary, two + 1) == "The river rose. The town was safe."
    assert whole_sentences(words, summary, two - 1) == whole_sentences(words, summary, 1) == "The river rose."


def test_each_token_is_labelled_by_its_own_sentence():
    words, middling = tiny.tokenizer(), "The council will open a new library on Monday."
    _, pushes = labelled_tokens(words, f"{EASY} {middling} {HARD}", 99)
    sizes = [len(words(text).input_ids) - 1 for text in (EASY, middling, HARD)]
    by_hand = [2, (206.835 - 1.015 * 9 - 84.6 * 14 / 9 - 55) / 25, -2, 0]
    assert pushes == pytest.approx(np.repeat(by_hand, [*sizes, 1]))


def test_traits_belong_to_the_first_piece_of_a_word():
    words = tiny.tokenizer()
    traits = token_traits(words, len(words) + 1)
    rows = [
        traits[words.convert_tokens_to_ids(token)].tolist() for token in ("▁the", "▁about", "ing", ".", ",")
    ]
    assert rows == [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


@pytest.mark.parametrize("family", [tiny.t5, tiny.bart])
def test_steering_acts_row_by_row_and_a_copy_has_its_own(family):
    model = family()
    before = model(**INPUTS).logits
    steering.add_steering(model, torch.zeros(tiny.VOCABULARY, 4)).directions.data.normal_()
    other = copy.deepcopy(model)
    steering.aim(model, [55, 90])
    after = model(**INPUTS).logits
    assert torch.allclose(after[0], before[0], atol=1e-5) and not torch.allclose(
        after[1], before[1], atol=1e-2
    )
    assert torch.allclose(other(**INPUTS).logits, before, atol=1e-5)


def test_the_push_is_learned_and_no_push_is_the_model_as_it_was(steered, models, articles):
    requests = pd.DataFrame({"article": articles["article"].iloc[-1], "target": [105, 5, 55]})
    ours, plain = (
        write_summaries(requests, model, prompt=plain_prompt, batch_size=3, **LENGTHS)["summary"].tolist()
        for model in (steered, models / "t5")
    )
    assert ours[0] != ours[1] != ours[2] == plain[2] == plain[0]
    model, words = steering.load_summarizer(steered), tiny.tokenizer()

    def loss(summary, target):
        steering.aim(model, [target])
        return model(**words(requests["article"][0][:90], text_target=summary, return_tensors="pt")).loss

    assert loss(EASY, 105) < loss(EASY, 55) < loss(EASY, 5) and loss(HARD, 5) < loss(HARD, 55) < loss(
        HARD, 105
    )


def test_calibration_asks_for_the_push_that_gave_the_score(steered, articles, tmp_path):
    done = calibrate(articles.head(4), steered, batch_size=8, folder=tmp_path, **LENGTHS)
    medians, model = done["readings"].groupby("push")["fre"].median(), steering.load_summarizer(done["model"])
    steering.aim(model, [medians.min() - 1, medians.max() + 1])
    assert model.steering.push.flatten().tolist() == [-3, 4]
    assert model.steering.eases.diff().min() > 0
    assert model.steering.eases.mean().item() == pytest.approx(
        medians.interpolate(limit_direction="both").mean(), abs=0.01
    )


def test_ppo_on_a_steered_model_starts_at_no_kl_and_leaves_its_encoder(steered, articles, tmp_path):
    settings = ppo.PPOSettings(3, 2, 4, 1e-3, 2, temperature=2.0, relative=True)
    options = {"settings": settings, "reward": lambda summary, target: len(summary), "prompt": plain_prompt}
    done = ppo.train_ppo(articles, steered, folder=tmp_path, **options, **LENGTHS)
    assert done["curve"]["kl"][0] == pytest.approx(0, abs=1e-4) and done["curve"]["kl"][2] != 0
    before, after = (steering.load_summarizer(model).state_dict() for model in (steered, done["model"]))
    assert {name.split(".")[0] for name in before if not before[name].equal(after[name])} == {
        "decoder",
        "steering",
    }


def test_the_guarded_reward_closes_each_loophole():
    whole = " ".join(
        f"Boat {name} stayed in {name}." for name in ("Ayr", "Bude", "Cork", "Deal", "Ely", "Fife")
    )
    cheats = [whole, "Boat Ayr stayed in Ayr.", whole[:-1], " ".join(["Boats stayed in port today."] * 6)]
    earned = [ppo.guarded_reward(text, fre_or_nan(text)) for text in cheats]
    assert earned == pytest.approx([1, 5 / 30, 0.5, (5 / 28) ** 3])


def test_steering_learns_from_the_tails_and_is_calibrated_apart(articles):
    ease = articles.query("split == 'train'")["summary"].map(fre_or_nan).sort_values().tolist()
    assert sorted(both_tails(articles, 5)["summary"].map(fre_or_nan)) == ease[:2] + ease[-3:]
    scored, apart = take(articles, "validation", 5, unit="groups"), scored_last(articles, 3)
    assert apart["group"].nunique() == 3 and not set(apart["group"]) & set(scored["group"])


def test_summarize_takes_a_steered_model_only_as_such(steered, models):
    easy, hard = (legible.summarize(["The river rose."], target, steered, "steered") for target in (105, 5))
    assert easy != hard
    for model, method in [(steered, "lookahead"), (models / "t5", "steered")]:
        with pytest.raises(ValueError, match="steered model"):
            legible.summarize(["The river rose."], 90, model, method)
