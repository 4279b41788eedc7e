import copy

import numpy as np
import pandas as pd
import pytest
import tiny
import torch

import legible
from legible.data.selection import take
from legible.models.generation import greedy
from legible.models.training import Recipe
from legible.summaries import loops, ppo, steering, tally
from legible.summaries.calibration import calibrate
from legible.summaries.instruct import whole_sentences
from legible.summaries.prompts import encode_requests, plain_prompt
from legible.summaries.pushing import head_start, write_pushed, write_steered
from legible.summaries.requests import both_tails, scored_last
from legible.summaries.rewards import guarded_reward
from legible.summaries.steered import labelled_tokens, train_steering
from legible.summaries.traits import token_traits
from legible.summaries.writing import write_summaries
from legible.text import fre_or_nan, score_text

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


@pytest.mark.parametrize("family", [tiny.t5, tiny.bart])
def test_the_fast_decoder_is_steered_as_the_trained_one_is(family):
    model, words = family(), tiny.tokenizer()
    model.generation_config.forced_eos_token_id = None
    added = steering.add_steering(model, token_traits(words, tiny.VOCABULARY))
    added.directions.data.normal_(std=0.3), added.weights.data.normal_(std=0.03)
    rows = pd.DataFrame({"article": [EASY, EASY, HARD, EASY], "push": [2.0, -1.0, 2.0, 0.5]})
    ours = write_pushed(model, words, rows, 32, 8)["summary"].tolist()
    added.push = torch.tensor(rows["push"].tolist())[:, None, None]
    sources, _ = encode_requests(words, plain_prompt, rows["article"], rows["push"], 32)
    assert ours == greedy(model, words, sources, 8) and ours[0] != ours[1]


def test_an_articles_head_start_comes_from_its_opening():
    assert head_start("The cat sat on the mat. " * 12 + HARD) == pytest.approx(0.7 * (116.145 - 50))
    assert head_start("...") == 0


def test_the_push_is_learned_and_no_push_is_the_model_as_it_was(steered, models, articles):
    article = articles["article"].iloc[-1]
    requests = pd.DataFrame({"article": article, "target": [105, 5, 55 + head_start(article)]})
    ours = write_steered(requests, steered, batch_size=3, **LENGTHS)["summary"]
    plain = write_summaries(requests, models / "t5", prompt=plain_prompt, batch_size=3, **LENGTHS)["summary"]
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
    medians = done["readings"].groupby("push")["fre"].median() - head_start(articles["article"].iloc[0])
    model = steering.load_summarizer(done["model"])
    steering.aim(model, [medians.min() - 1, medians.max() + 1])
    assert model.steering.push.flatten().tolist() == [-3, 4]
    assert model.steering.eases.diff().min() > 0
    assert model.steering.eases.mean().item() == pytest.approx(
        medians.interpolate(limit_direction="both").mean(), abs=0.01
    )


def test_ppo_on_a_steered_model_starts_at_no_kl_and_changes_only_its_steering(
    steered, articles, tmp_path, monkeypatch
):
    # Few of a tiny model's rollouts are English, and only those would be paid.
    monkeypatch.setattr(ppo, "reward_all", lambda reward, *asked: list(map(reward, *asked)))
    settings = ppo.PPOSettings(3, 2, 4, 1e-3, 2, temperature=2.0, relative=True, tally_rate=0.5)
    options = {"settings": settings, "reward": lambda summary, target: len(summary), "prompt": plain_prompt}
    done = ppo.train_ppo(articles, steered, folder=tmp_path, **options, **LENGTHS)
    assert done["curve"]["kl"][0] == pytest.approx(0, abs=1e-4) and done["curve"]["kl"][2] != 0
    before, after = (steering.load_summarizer(model).state_dict() for model in (steered, done["model"]))
    assert {name.split(".")[0] for name in before if not before[name].equal(after[name])} == {"steering"}
    assert done["curve"]["gain"].iloc[-1] != 0
    requests = pd.DataFrame({"article": articles["article"].iloc[0][:60], "target": [90, 70, 50, 30]})
    counted, blind = (
        write(requests, done["model"], batch_size=4, **LENGTHS)["summary"].tolist()
        for write in (tally.write_tallied, write_steered)
    )
    served = [
        legible.summarize(
            [r.article], r.target, done["model"], "steered", source_tokens=64, summary_tokens=16
        )[0]
        for r in requests.itertuples()
    ]
    assert (
        counted != blind
        and served
        == tally.write_tallied(requests, done["model"], source_tokens=64, summary_tokens=16, batch_size=1)[
            "summary"
        ].tolist()
    )


def test_the_loss_on_loops_by_hand():
    losses = loops.like_and_unlike(torch.tensor([0.8, 0.8, 0.8, 1.0]).log(), torch.tensor([1, -1, 0, -1]))
    assert losses[:3].tolist() == pytest.approx([0.2231, 1.6094, 0], abs=1e-3) and losses[3].isfinite()


def test_only_the_first_piece_of_a_repeated_word_is_unlearned():
    words = tiny.tokenizer()
    tokens, pushes, signs = loops.loop_lesson(words, "Okonkwolo was there and Okonkwolo was there today", 2.0)
    name = len(words("Okonkwolo", add_special_tokens=False).input_ids)
    assert name > 2 and words.decode(tokens) == "Okonkwolo was there and Okonkwolo was there"
    assert signs == [0] * (name + 3) + [-1] + [0] * (name - 1) + [-1, -1] and set(pushes) == {2.0}
    assert loops.loop_lesson(words, "Okonkwolo thanked Okonkwolo.", 2.0) == ([], [], [])


def test_a_loop_becomes_less_likely_than_references_alone_leave_it(steered, tmp_path):
    examples, words = pd.DataFrame({"article": ["The river rose."], "summary": EASY}), tiny.tokenizer()
    looped = examples.assign(summary="the town was safe the town was safe", push=0.0)
    batch = words(f"{plain_prompt(0)} The river rose.", text_target=looped["summary"][0], return_tensors="pt")
    signs = torch.tensor(loops.loop_lesson(words, looped["summary"][0], 0.0)[2])

    def chance_of_the_repeat(attempts, folder):
        recipe = Recipe(3, 1, 1e-4, precision="float32")  # small steps, which follow the gradient
        done = loops.unlearn_loops(examples, attempts, steered, recipe=recipe, folder=folder, **LENGTHS)
        log_p = steering.load_summarizer(done["model"])(**batch).logits[0].log_softmax(-1)
        return log_p.gather(1, batch["labels"].T)[: len(signs), 0][signs < 0].exp().sum()

    assert chance_of_the_repeat(looped, tmp_path / "a") < chance_of_the_repeat(looped[:0], tmp_path / "b")


def test_the_tally_is_the_formula_at_eleven_words_a_sentence():
    text = "The council will open a new library on Monday next week."
    score = score_text(text)
    counts = torch.tensor([[score.words, score.syllables, 1.0]] * 2)
    in_hand = tally.syllables_in_hand(counts, torch.tensor([score.fre, score.fre - 84.6 * 3 / 11]))
    assert score.words == 11 and in_hand.tolist() == pytest.approx([0, 3], abs=1e-4)


def test_a_words_pieces_add_up_to_its_counts(articles):
    words, text = tiny.tokenizer(), articles["summary"].iloc[3]
    counts = tally.token_counts(words, token_traits(words, len(words)), [*articles["article"].unique(), text])
    score = score_text(text)
    assert counts[words(text).input_ids].sum(0)[:2].tolist() == pytest.approx(
        [score.words, score.syllables], rel=0.06
    )


@pytest.mark.parametrize("family", [tiny.t5, tiny.bart])
def test_rollouts_with_a_tally_are_scored_as_they_were_drawn(family):
    model = family()
    steering.add_steering(model, torch.zeros(tiny.VOCABULARY, 4)).directions.data.normal_()
    added = tally.add_tally(model, torch.rand(tiny.VOCABULARY, 3))

    def drawn_and_scored(gain):
        added.gain.data.fill_(gain), tally.ask(model, [90, 30], [EASY, HARD])
        drawn = model.generate(
            INPUTS["input_ids"], max_new_tokens=6, output_logits=True, return_dict_in_generate=True
        )
        scored = model(INPUTS["input_ids"], decoder_input_ids=drawn.sequences[:, :-1], use_cache=False).logits
        assert torch.allclose(torch.stack(drawn.logits, 1), scored, atol=1e-4)
        return model.steering.push[..., 0], drawn.sequences[:, :-1]

    (still, _), (moving, tokens) = drawn_and_scored(0), drawn_and_scored(0.1)
    in_hand = tally.syllables_in_hand(added.counts[tokens[0]].sum(0), torch.tensor(90))
    assert still.diff().abs().max() == 0 and moving[0, -1].item() == pytest.approx(
        still[0, 0].item() - 0.1 * in_hand.item(), abs=1e-4
    )


def test_the_guarded_reward_closes_each_loophole():
    whole = " ".join(
        f"Boat {name} stayed in {name}." for name in ("Ayr", "Bude", "Cork", "Deal", "Ely", "Fife")
    )
    cheats = [whole, "Boat Ayr stayed in Ayr.", whole[:-1], " ".join(["Boats stayed in port today."] * 6)]
    earned = [guarded_reward(text, fre_or_nan(text)) for text in cheats]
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
