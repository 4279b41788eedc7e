import pandas as pd
import tiny

from legible.models.training import Recipe
from legible.summaries import grpo

LENGTHS = {"source_tokens": 6, "summary_tokens": 6}


def test_the_article_is_cut_and_the_instruction_comes_last():
    prompts, cut = grpo.causal_prompts(tiny.tokenizer(), ["the " * 9, "the"], [70.4, 30], 3)
    assert cut == [True, False]
    assert prompts[0] == "Summarize this article: the the the\n\nReading ease 70:"


def test_the_start_learns_the_references_and_grpo_moves_it_to_the_one_that_pays(models, tmp_path):
    # The two have one score, and so one prompt.
    examples = pd.DataFrame({"article": "It rained.", "summary": ["the town", "the school"] * 4})
    options = {"recipe": Recipe(40, 8, 1e-2, precision="float32"), "folder": tmp_path / "start"}
    start = grpo.train_start(examples, models / "gpt2", **options, **LENGTHS)["model"]
    requests = examples[["article"]].head(1).assign(target=70)

    def written(model):
        return grpo.write_causal(requests, model, precision="float32", **LENGTHS)["summary"].item()

    [other] = {"the town.", "the school."} - {written(start)}
    seen = []

    def reward(summary, target):
        seen.append(target)
        return float(summary == other)

    options = {"recipe": Recipe(1, 2, 3e-3, precision="float32"), "folder": tmp_path / "grpo"}
    done = grpo.train_grpo(examples, start, reward=reward, steps=15, rollouts=4, **options, **LENGTHS)
    assert written(done["model"]) == other and len(set(seen)) > 10
    kl = done["curve"]["kl"]
    assert len(kl) == 15 and abs(kl.iloc[0]) < 1e-6 and kl.iloc[-1] > 1e-2
