import math
import random

import pytest
import tiny
import torch
from plain import differences, plain_lookahead

from legible.models.decoding import generate, sampled
from legible.models.device import processes
from legible.models.hub import ModelError
from legible.models.linear import pack
from legible.models.packing import Example
from legible.models.stepper import Stepper
from legible.summaries.instruct import Setup
from legible.summaries.lookahead import Lookahead, lookahead_rule
from legible.summaries.writing import Writer

# A small vocabulary makes summaries end at different times, and large weights make each input matter.
MODELS = {
    "t5": lambda seed: tiny.t5(seed, 14, initializer_factor=2.0),
    "flan": lambda seed: tiny.t5(seed, 14, feed_forward_proj="gated-gelu", tie_word_embeddings=False),
    "bart": lambda seed: tiny.bart(seed, 14, init_std=0.4, scale_embedding=bool(seed % 2)),
}


def random_model(family, seed):
    return MODELS[family](seed).to(processes().device)


def erratic_fre(row, tokens):
    """Any wrong token anywhere in a draft changes its score. Some drafts have none."""
    draw = random.Random(str([row, tokens])).uniform(-30, 130)
    return math.nan if draw < -20 else draw


def job(seed):
    rng = random.Random(seed)
    sources = [[rng.randrange(2, 14) for _ in range(rng.randint(1, 20))] for _ in range(5)]
    settings = {"k": rng.randint(1, 5), "n": rng.randint(0, 6), "weight": rng.choice([1.0, 5.0, 25.0])}
    cue = [rng.randrange(2, 14) for _ in range(seed % 3)]
    requests = [Example(tuple(source), cue) for source in [sources[0], *sources[:-1]]]
    return requests, [rng.uniform(10, 95) for _ in sources], settings


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("family", MODELS)
def test_writes_the_plain_algorithms_tokens_at_any_batch_size(family, seed):
    model, (requests, targets, settings) = random_model(family, seed), job(seed)
    oracle, margins = plain_lookahead(model, requests, targets, erratic_fre, 12, **settings)
    model = pack(model.requires_grad_(False))  # as a loaded summarizer is
    for batch_size in (1, 2, 8):
        ours = Lookahead(**settings).decode(model, requests, targets, erratic_fre, 12, batch_size)
        assert differences(ours, oracle, margins) == []


@pytest.mark.parametrize("family", MODELS)
def test_generating_is_greedy_decoding_though_rows_share_a_source_or_end_early(family):
    for seed in range(4):
        model, (a, _, b, c, _) = random_model(family, seed), job(seed)[0]
        requests = [a, a, b, c, a]
        oracle, _ = plain_lookahead(model, requests, [50] * 5, erratic_fre, 12, k=1, n=0)
        assert generate(model, requests, 12) == oracle


def test_samples_follow_the_distribution_and_never_take_an_impossible_token():
    torch.manual_seed(0)
    logits = torch.tensor([0.1, 0.0, 0.6, 0.3, 0.0]).log().expand(20_000, -1)
    shares = sampled(logits, []).bincount(minlength=5) / 20_000
    assert shares.tolist() == pytest.approx([0.1, 0, 0.6, 0.3, 0], abs=0.01) and shares[[1, 4]].sum() == 0


def test_many_summaries_share_the_slots_though_every_rival_is_rolled_out():
    model, requests = random_model("bart", 1), [job(seed)[0][2] for seed in range(0, 90, 3)]
    asked = model, requests, [50] * len(requests), erratic_fre, 12
    oracle, margins = plain_lookahead(*asked, k=4, n=2, weight=500.0)
    for batch_size in (7, 30):
        assert differences(Lookahead(4, 2, 500.0).decode(*asked, batch_size), oracle, margins) == []


def test_the_oracle_comparison_notices_another_search():
    model, (requests, targets, _) = random_model("bart", 0), job(0)
    oracle, margins = plain_lookahead(model, requests, targets, erratic_fre, 12, k=4, n=3)
    assert differences(Lookahead(4, 2).decode(model, requests, targets, erratic_fre, 12, 8), oracle, margins)


def test_a_rule_that_does_not_peak_at_the_target_is_not_pruned():
    def ever_easier(log_p, fre, target, weight):
        return log_p + (0 if math.isnan(fre) else fre - target)

    model, (requests, targets, _) = random_model("bart", 1), job(1)
    oracle, margins = plain_lookahead(model, requests, targets, erratic_fre, 10, k=4, n=3, rule=ever_easier)
    ours = Lookahead(4, 3, rule=ever_easier).decode(model, requests, targets, erratic_fre, 10, 8)
    assert differences(ours, oracle, margins) == []


def test_weight_zero_is_greedy_decoding_and_rolls_out_no_rival(monkeypatch):
    model, rows = random_model("t5", 3), []
    step = Stepper.step
    monkeypatch.setattr(Stepper, "step", lambda self, asked: rows.extend(asked) or step(self, asked))
    [ours] = Lookahead(5, 4, weight=0).decode(model, [Example((5, 6, 7))], [50], erratic_fre, 12, 1)
    assert (
        ours
        == model.generate(torch.tensor([[5, 6, 7]], device=model.device), max_new_tokens=12)[0, 1:].tolist()
    )
    assert len(rows) == len(ours)


def test_rule_by_hand():
    assert lookahead_rule(-1, 70, 70, 25) == -1
    assert lookahead_rule(-1, 50, 70, 25) == pytest.approx(-1 - 25 * 0.2231436)
    assert (
        lookahead_rule(-1, math.nan, 70, 25)
        == lookahead_rule(-1, -200, 70, 25)
        < lookahead_rule(-1, -29, 70, 25)
    )


def test_real_words_allows_the_articles_names_and_an_unfinished_last_word(models):
    writer = Writer(None, Setup.of(models / "t5"))
    words, fre_of = writer.tokenizer, writer.draft_scorer(["Mayor Okonkwolo spoke."], real_words=True)

    def scored(text, ended=True):
        return not math.isnan(fre_of(0, words(text, add_special_tokens=ended).input_ids))

    assert scored("Okonkwolo is the mayor") and scored("The mayor is Okonkw", ended=False)
    assert not scored("Okonkwalo is the mayor") and not scored("The mayor is Okonkw")


def test_other_architectures_are_refused_by_name():
    model = tiny.t5()
    model.config.model_type = "pegasus"
    with pytest.raises(ModelError, match="pegasus"):
        generate(model, [Example((1,))], 4)
