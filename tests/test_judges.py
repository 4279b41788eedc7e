import math

import numpy as np
import pandas as pd
import pytest
import torch
from bert_score import BERTScorer
from scipy import stats
from tokenizers.pre_tokenizers import ByteLevel
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    RobertaConfig,
    RobertaModel,
    RobertaTokenizer,
)

from legible.data.published import published
from legible.metrics import coherence, consistency, easiness, validity
from legible.metrics.overlap import bertscorer
from legible.metrics.scoring import score_pairs
from legible.models.hub import ModelError
from legible.models.loading import load_tokenizer
from legible.ratings import beliefs

STORY = "The council met on Monday. Ann denied that the bridge is unsafe. Buses take the ring road until May."


def scorer(judge, model):
    return consistency.consistency_scorer(judge, model, "float32")


def probabilities(model, premise, claim):
    words, network = load_tokenizer(model), AutoModelForSequenceClassification.from_pretrained(model)
    with torch.no_grad():
        found = network(**words(premise, claim, return_tensors="pt")).logits.softmax(-1)[0]
    return {label: found[place].item() for place, label in network.config.id2label.items()}


def test_a_claim_is_read_against_the_sentences_that_cover_it_in_their_order():
    source = ["The council met.", "Rain fell.", "Buses take the ring road.", "Buses take the long way."]
    claims = ["Buses take the ring road as the council met.", "Rain fell on the long way."]
    assert consistency.evidence_for(claims, source, 2) == [
        f"{source[0]} {source[2]}",
        f"{source[1]} {source[3]}",
    ]


def test_entailment_is_the_product_of_its_sentences_chances(models):
    claims = ["The bridge is unsafe.", "Buses take the ring road."]
    chances = [probabilities(models / "nli", STORY, claim)["entailment"] for claim in claims]
    scores = scorer("entailment", models / "nli")(
        [claims[0], " ".join(claims), "", "The council met on Monday."], [STORY] * 4
    )
    assert scores.tolist() == pytest.approx([chances[0], math.prod(chances), 0, 1], abs=1e-5)


def test_equal_pairs_are_scored_once_and_keep_their_rows():
    seen = []

    def lengths():
        return lambda summaries, articles: seen.extend(summaries) or np.array(list(map(len, summaries)))

    pairs = pd.DataFrame({"summary": ["bb", "a", "bb", "ccc"], "article": STORY})
    assert score_pairs(pairs, lengths)["score"].tolist() == [2, 1, 2, 3] and seen == ["bb", "a", "ccc"]


def test_factcc_is_the_mean_chance_of_correct(models):
    chances = [
        probabilities(models / "factcc", STORY, claim)["CORRECT"] for claim in ("It rained.", "Ann met Bo.")
    ]
    scores = scorer("factcc", models / "factcc")(["", "It rained. Ann met Bo."], [STORY] * 2)
    assert scores.tolist() == pytest.approx([0, np.mean(chances)], abs=1e-5)


def test_unieval_is_the_chance_of_yes_against_no(models):
    words, network = load_tokenizer(models / "t5"), AutoModelForSeq2SeqLM.from_pretrained(models / "t5")

    def yes(question):
        asked = words(f"question: {question} </s> document: {STORY}", return_tensors="pt")
        with torch.no_grad():
            chances = network(**asked, labels=torch.tensor([[5]])).logits[0, 0].softmax(-1)
        said_yes, said_no = (chances[words(word).input_ids[0]].item() for word in ("Yes", "No"))
        assert said_yes != said_no
        return said_yes / (said_yes + said_no)

    texts = ["It rained. Ann met Bo.", ""], [STORY] * 2
    claims = [
        f"Is this claim consistent with the document? </s> claim: {c}" for c in ("It rained.", "Ann met Bo.")
    ]
    whole = yes("Is this a coherent summary to the document? </s> summary: It rained. Ann met Bo.")
    assert scorer("unieval", models / "t5")(*texts) == pytest.approx(
        [np.mean([*map(yes, claims)]), 0], abs=1e-5
    )
    assert coherence.by_unieval(models / "t5", "float32")(*texts) == pytest.approx([whole, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("judge", "model"), [("entailment", "nli"), ("factcc", "factcc"), ("unieval", "t5"), ("question", "t5")]
)
def test_a_batch_of_empty_summaries_scores_zero(judge, model, models):
    assert scorer(judge, models / model)(["", "..."], [STORY] * 2).tolist() == [0, 0]


def test_a_model_without_the_judges_labels_is_refused(models):
    with pytest.raises(ModelError, match="label 'entailment'.*correct, incorrect"):
        consistency.label_place(AutoConfig.from_pretrained(models / "factcc"), "entailment")


def test_bertscore_is_the_packages_own(models):
    candidates, references = ["The council met.", STORY, ""], [STORY, "It rained.", STORY]
    theirs = BERTScorer(model_type=str(models / "bert"), num_layers=1, device="cpu")
    expected = theirs.score(candidates[:2], references[:2])[2].tolist()
    assert bertscorer(models / "bert", 1)(candidates, references) == pytest.approx([*expected, 0], abs=1e-5)


def test_robertas_bertscore_reads_a_space_before_the_first_word(tmp_path):
    torch.manual_seed(0)
    vocabulary = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    words = RobertaTokenizer({token: number for number, token in enumerate(vocabulary)}, [])
    network = RobertaModel(RobertaConfig(vocab_size=300, hidden_size=24, num_hidden_layers=2)).eval()
    words.save_pretrained(tmp_path), network.save_pretrained(tmp_path)

    def by_hand(*texts):
        batches = [words(text, return_tensors="pt") for text in texts]
        one, other = (network(**batch, output_hidden_states=True).hidden_states[1][0] for batch in batches)
        cosines = torch.cosine_similarity(one[:, None], other[None], dim=-1)
        precision, recall = cosines[1:-1].amax(1).mean().item(), cosines[:, 1:-1].amax(0).mean().item()
        return 2 * precision * recall / (precision + recall)

    assert by_hand(" rain", " a train") != pytest.approx(by_hand("rain", "a train"), abs=1e-3)
    assert bertscorer(tmp_path, 1)(["rain"], ["a train"]) == pytest.approx(
        [by_hand(" rain", " a train")], abs=1e-5
    )


def test_flow_by_hand():
    article = "Ants dig. Bees hum. Cats nap. Dogs bark. Eels swim."
    summaries = [
        "Ants dig. Bees hum.",
        "Ants dig. Eels swim.",
        "Bees hum. Ants dig.",
        "Ants dig. Ants dig.",
        "",
    ]
    by_hand = [1, (0.75 + 1) / 2, (0.5**0.5 / 2 + 1) / 2, 0.5 / 2, 0]
    assert [coherence.flow(summary, article) for summary in summaries] == pytest.approx(by_hand)


def test_easiness_is_the_mean_over_sentences_whatever_is_in_the_batch(models):
    words, network = load_tokenizer(models / "bert"), AutoModel.from_pretrained(models / "bert")
    weights = np.random.default_rng(0).normal(size=33)

    @torch.no_grad()
    def by_hand(sentence):
        layers = network(**words(sentence, return_tensors="pt"), output_hidden_states=True).hidden_states
        return ((layers[0] + layers[1])[0].mean(0) / 2).numpy() @ weights[:-1] + weights[-1]

    short, long = "It rained.", "The river rose all night long."
    scores = easiness.easiness_scorer(list(weights), models / "bert", 1, "float32")(
        [f"{short} {long}", "", short]
    )
    expected = [(by_hand(short) + by_hand(long)) / 2, math.nan, by_hand(short)]
    assert scores.tolist() == pytest.approx(expected, abs=1e-4, nan_ok=True)


def test_easiness_learns_what_the_ratings_follow(models):
    subjects = ["The council", "A town", "The school", "Her son", "The river", "A nurse"]
    rows = [
        (f"{who} {verb} {when}.", rating)
        for who in subjects
        for verb, rating in [("won", 6), ("said", 1)]
        for when in ("today", "again")
    ]
    rated, encoder = pd.DataFrame(rows, columns=["text", "easiness"]), (models / "bert", 1, "float32")
    held_out = [0, 5, 10, 15]  # two of each verb, and no word that training lacks
    weights = easiness.fit_easiness(rated.drop(held_out), *encoder)
    predicted = easiness.easiness_scorer(weights, *encoder)(rated["text"][held_out].tolist())
    assert predicted[:2].min() > 3.5 > predicted[2:].max()


def test_pairs_are_of_equal_length_and_differently_rated():
    scores = pd.DataFrame({"id": [*"abcde"], "group": [*"abcde"], "brevity": [-5, -9, -5, -5, -9]})
    scores = scores.assign(rated_easiness=[1, 2, 3, 3, 1], ours=[0, 5, 1, 9, 6])
    gaps = validity.gaps_within(scores, "brevity")
    assert gaps[["group", "rated_easiness", "ours", "brevity"]].to_numpy().tolist() == [
        ["c", 2, 1, 0],
        ["e", -1, 1, 0],
    ]
    table = validity.validity_table(
        gaps.head(1), "toy", dict.fromkeys(["ours", "brevity"], "easiness"), "pairs"
    )
    assert table["value"].tolist() == [1, 0.5]


def test_halves_share_no_article_and_correlations_are_scipys():
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(
        {"group": np.arange(60) // 6, "rated_x": rng.integers(1, 4, 60), "floor": rng.random(60)}
    )
    scores["ours"] = scores["rated_x"] + rng.normal(size=60)
    halves = [set(validity.held_out(scores, split)["group"]) for split in ("validation", "test")]
    assert halves == [{0, 2, 4, 6, 8}, {1, 3, 5, 7, 9}]
    ours, floor = (stats.spearmanr(scores[name], scores["rated_x"]).statistic for name in ("ours", "floor"))
    row = validity.validity_table(scores, "toy", {"ours": "x"}, "spearman").iloc[0]
    assert row["value"] == pytest.approx(ours) and row["lo"] < ours < row["hi"] and row["n"] == 60
    assert validity.lead_over(scores, "ours", "floor", "x", "spearman")["difference"] == pytest.approx(
        ours - floor
    )


def test_the_papers_beliefs_by_hand():
    human = published("ribeiro2023_human")
    ppo = human[human["system"] == "score_instruct_ppo"]
    gap = beliefs.contrast(ppo.iloc[:2], ppo.iloc[3:], "readability")
    sigma = math.sqrt((2.39**2 + 2.21**2) / 4 + 2.20**2)
    assert gap == pytest.approx([2.93, 2.93 - 1.96 * sigma, 2.93 + 1.96 * sigma])
    pairs = beliefs.every_pair(ppo, ["readability"])  # 34.71 against 31.13, 29.46 and 29.99; σ about 3.3
    assert pairs["exceeds_sigma"].tolist() == [True] * 3 + [False] * 3 and not pairs["clear"].any()
