import math

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

from legible.models.loading import load_model
from legible.summaries import ppo
from legible.summaries.instruct import Setup
from legible.summaries.rewards import gaussian_reward, guarded_reward, reward_all
from legible.text import score_text


def test_reward_by_hand():
    text = "The cat sat on the mat."  # FRE 116.145
    assert gaussian_reward(text, 116.145) == pytest.approx(1)
    assert gaussian_reward(text, 106.145) == pytest.approx(0.60653, abs=1e-5)
    assert gaussian_reward(text, 96.145, sigma=20) == pytest.approx(0.60653, abs=1e-5)


def test_the_guarded_reward_pays_a_finished_summary_in_full_and_no_cheat():
    whole = (
        "The storm closed the harbour on Friday, and all of the ferries stayed in port until Monday. "
        "Crews worked through the night to mend the pier, and the mayor said that it was “now safe"
    )
    texts = [
        f"{whole}.”",
        whole.replace("“", '"') + '."',
        whole,
        "The ferries stayed in port.",
        "It is safe. " * 12,
    ]
    pay = [guarded_reward(text, score_text(text).fre) for text in texts]
    assert pay[:4] == pytest.approx([1, 1, 0.5, 5 / 30]) and pay[4] < 0.01


def test_a_summary_without_a_score_gets_the_lowest_reward():
    assert reward_all(lambda text, target: 0.5, ["", "It rained.", "..."], [50] * 3) == [0, 0.5, 0]
    assert reward_all(lambda text, target: -target, ["", "It rained.", "No."], [1, 2, 3]) == [-3, -2, -3]
    with pytest.raises(ValueError, match="finite"):
        reward_all(lambda text, target: math.nan, ["It rained."], [50])


def test_gae_is_the_discounted_sum_of_surprises_and_ignores_padding():
    torch.manual_seed(0)
    rewards, values, lengths = torch.randn(3, 6), torch.randn(3, 6), [6, 4, 1]
    mask = (torch.arange(6) < torch.tensor(lengths)[:, None]).float()
    advantages = ppo.gae(rewards, values, mask, gamma=0.9, lam=0.8)
    for row, length in enumerate(lengths):
        value = [*values[row, :length].tolist(), 0]
        surprise = [rewards[row, t].item() + 0.9 * value[t + 1] - value[t] for t in range(length)]
        expected = [sum(0.72**later * s for later, s in enumerate(surprise[t:])) for t in range(6)]
        assert advantages[row].tolist() == pytest.approx(expected, abs=1e-5)


def test_clipped_loss_by_hand():
    ratios, advantages = torch.tensor([1.5, 0.5, 1.5, 0.5]), torch.tensor([2.0, 2, -2, -2])
    assert ppo.clipped_loss(ratios.log(), torch.zeros(4), advantages).tolist() == pytest.approx(
        [-2.4, -1, 3, 1.6]
    )


def test_the_kl_weight_moves_toward_its_target():
    settings = ppo.PPOSettings(steps=1, prompts=100, rollouts=10, rate=1)
    assert [ppo.next_kl_weight(1, kl, settings) for kl in (0, 6, 6.6, 60)] == pytest.approx(
        [0.98, 1, 1.01, 1.02]
    )


@pytest.mark.parametrize("in_decoder", [True, False])
def test_rollouts_are_scored_as_a_plain_model_does_and_under_the_distribution_that_drew_them(
    in_decoder, models, monkeypatch
):
    setup, draw, drawn = Setup(models / "t5", "t5", 40, 6, in_decoder, "float32"), ppo.sampled, []
    policy = ppo.Policy(None, setup, ppo.PPOSettings(1, 2, 2, 1e-3))
    monkeypatch.setattr(ppo, "sampled", lambda logits, rows: drawn.append(logits[0]) or draw(logits, rows))
    for weight in policy.network.parameters():  # as training would, after the stepper was built
        if weight.requires_grad:
            weight.data.normal_(0, 0.1)
    rollouts, _ = policy.sample(["The river rose."] * 2 + ["It rained all night."] * 2, [90, 90, 30, 30])
    (now, _, mask), (before, *_) = policy.score(rollouts), policy.score(rollouts, as_it_started=True)
    _, cue, output = rollouts[0]
    expected = [
        logits.log_softmax(-1)[token].item() for logits, token in zip(drawn[len(cue) :], output, strict=False)
    ]
    assert now[0, : len(output)].tolist() == pytest.approx(expected, abs=1e-4)
    assert mask.sum(1).tolist() == [len(rollout.output) for rollout in rollouts] and not torch.allclose(
        now, before
    )
    model = load_model(models / "t5", AutoModelForSeq2SeqLM)
    for row, (source, cue, output) in enumerate(rollouts):
        ids, given, labels = (
            torch.tensor([part], device=model.device)
            for part in (source, [0, *cue, *output[:-1]], [-100] * len(cue) + output)
        )
        loss = model(input_ids=ids, decoder_input_ids=given, labels=labels).loss.item()
        assert before[row].sum().item() == pytest.approx(-loss * len(output), abs=1e-3)


def test_kl_starts_at_zero_and_the_policy_learns_a_readers_reward(models, articles, tmp_path):
    def many_an_o(summary, target):
        return min(1, summary.count("o") / 4)

    settings = ppo.PPOSettings(steps=40, prompts=4, rollouts=4, rate=5e-3, epochs=2, centred=True)
    setup = Setup(models / "t5", "t5", 40, 6, precision="float32")
    curve = ppo.train_ppo(articles, None, setup, settings, tmp_path, reward=many_an_o)["curve"]
    assert curve["kl"][0] == pytest.approx(0, abs=1e-4)
    assert curve["kl"].tail(5).mean() > 0.1
    assert curve["reward"].tail(5).mean() > curve["reward"].head(3).mean() + 0.3
