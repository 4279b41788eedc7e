"""The systems that choose: among sentences, their shortened versions, or sampled drafts."""

import math
from itertools import combinations
from types import SimpleNamespace

import pandas as pd
import pytest
import tiny
import torch
from tokenizers.pre_tokenizers import Metaspace, Punctuation, Sequence

import legible
from legible.models.stepper import Stepper
from legible.summaries import drafts, selection, shortening
from legible.summaries.compose import chances, compose
from legible.summaries.cuts import Cuts, early_sentences
from legible.summaries.wording import plain_words
from legible.text import fre_or_nan, split_sentences

STORY = [
    "Officials investigated irregular payments at the municipal authority.",
    "The town hall will stay shut for a week.",
    "Auditors discovered several unexplained transfers in February.",
    "A clerk found the bills in a box.",
    "Residents demanded an independent review.",
]


@pytest.fixture(scope="module")
def words():
    words = tiny.tokenizer()  # with punctuation apart from words, as in T5 and BART
    words.backend_tokenizer.pre_tokenizer = Sequence([Metaspace(), Punctuation()])
    return words


def one_cut(words, text):
    """Every version that one cut makes."""
    cuts = Cuts(words, text)
    places = range(len(cuts.ids))
    ended = {cuts.spell(places[:at]) + "." for at in places if cuts.may_end(at)}
    return ended | {cuts.spell([*places[:at], *places[to:]]) for at in places for to in cuts.jumps(at)}


@pytest.mark.parametrize(
    ("text", "allowed", "always"),
    [
        ("Police did not find the car on Monday.", "Police did not find the car.", "not"),
        ("The boy may have gone to the coast.", "The boy may have gone.", "may"),
        ("The port will shut if the storm comes early.", "The port will shut if the storm comes.", "if"),
        ("Mayor Ann Lee, a keen walker, opened the path.", "Mayor Ann Lee opened the path.", "Mayor Ann Lee"),
        (
            'On Monday, he called it "a very poor plan" again.',
            'He called it "a very poor plan" again.',
            '"a very',
        ),
        ("The new bridge cost $5 million last year.", "The bridge cost $5 million last year.", "$5 "),
    ],
)
def test_a_cut_keeps_hedges_names_quotations_and_amounts_whole(words, text, allowed, always):
    versions = one_cut(words, text)
    assert allowed in versions
    for version in versions:
        if always in ("not", "may", "if"):
            assert always in plain_words(version)
        else:
            touched = set(plain_words(always)) & set(plain_words(version)) - {"a"}
            assert not touched or always in version and version.count('"') % 2 == 0


def test_a_dateline_goes_and_an_aside_stays():
    articles = ["London (CNN)It rained. It hailed", "(CNN) -- It rained.", "The union (NUT) met."]
    found = [early_sentences(article, 2) for article in articles]
    assert found == [["It rained.", "It hailed."], ["It rained."], ["The union (NUT) met."]]


@pytest.mark.parametrize("family", [tiny.t5, tiny.bart])
def test_a_version_only_leaves_words_out_and_its_surprise_is_the_models(family, words, monkeypatch):
    monkeypatch.setattr(shortening, "MOST_SURPRISE", 30.0)
    model, stop = family(), words("the end.", add_special_tokens=False).input_ids[-1]
    versions = shortening.shorten(Stepper(model, 5 * 6, 65), words, "Summarize", STORY, 6)
    assert len(versions) > 10
    for version in versions:
        source = iter(plain_words(STORY[version["origin"]]))
        assert all(word in source for word in plain_words(version["text"]))  # in order
    [ended] = [version for version in versions if version["text"] == "A clerk found the bills."]
    labels = torch.tensor([[*words("A clerk found the bills", add_special_tokens=False).input_ids, stop]])
    logits = model(input_ids=torch.tensor([words(f"Summarize {STORY[3]}").input_ids]), labels=labels).logits
    assert ended["surprise"] == pytest.approx(-logits[0, -1].log_softmax(-1)[stop].item(), abs=1e-4)


@pytest.mark.parametrize("target", [10, 40, 70, 100])
def test_compose_finds_what_a_plain_search_finds(target):
    chance = chances(STORY)

    def merit(places):
        text = " ".join(STORY[place] for place in places)
        coverage = 200 * sum(chance[word] for word in set(plain_words(text))) / (len(text.split()) + 40)
        doubt = sum(places) / 4 + 8 * (places[0] > 0) + 2 * max(0, 20 - len(text.split()))
        return coverage - 4 * abs(fre_or_nan(text) - target) - doubt

    best = max((places for size in (1, 2, 3) for places in combinations(range(5), size)), key=merit)
    request = SimpleNamespace(article=" ".join(STORY), versions=[], target=target)
    assert compose(request) == " ".join(STORY[place] for place in best)
    assert chance["a"] == pytest.approx(1 - (1 - 0.4 / math.sqrt(2)) * 0.8)


def test_compose_takes_one_version_of_a_sentence_and_follows_a_readers_rule():
    versions = [{"origin": 1, "text": "The town hall will stay shut.", "surprise": 0.1}]
    request = SimpleNamespace(article=" ".join(STORY[:2]), versions=versions, target=0)
    assert compose(request, lambda coverage, fre, target, doubt: fre) == versions[0]["text"]
    assert len(split_sentences(compose(request, lambda coverage, fre, target, doubt: coverage))) == 2


@pytest.mark.parametrize("marks", ['""', "“”"])
def test_compose_leaves_no_quotation_open(marks):
    easy, hard = (
        "The hall is shut and it will stay so for a week.",
        "Auditors investigated irregular payments yesterday.",
    )
    request = SimpleNamespace(article=f"{STORY[4]} {marks[0]}{easy} {hard}{marks[1]}", versions=[], target=0)
    found = [compose(request, lambda coverage, fre, target, doubt, sign=sign: sign * fre) for sign in (1, -1)]
    assert found == [f"{marks[0]}{text}{marks[1]}" for text in (easy, hard)]


def test_the_cheap_rivals_by_hand():
    both = f"{STORY[1]} {STORY[4]}"
    requests = pd.DataFrame({"article": [" ".join(STORY)], "target": fre_or_nan(both), "seconds": 2.0})
    requests["drafts"] = [["", STORY[0], both, STORY[3]]]
    for choose, expected in [
        (selection.extractive_select, both),
        (selection.best_of_k, both),
        (selection.lead_3, " ".join(STORY[:3])),
    ]:
        [row] = selection.choose_summaries(requests, choose).itertuples()
        assert row.summary == expected and row.seconds > 2


def test_a_draft_follows_its_own_tilt_among_the_likely_tokens():
    model = tiny.t5(vocabulary=40)
    start = {"input_ids": torch.tensor([[5, 6, 1]]), "decoder_input_ids": torch.tensor([[0]])}
    order = model(**start).logits[0, 0].argsort(descending=True).tolist()
    biases = torch.zeros(3, 40)
    biases[[0, 1, 2], [order[3], order[7], order[-1]]] = 100
    first = [row[0] for row in drafts.sample(Stepper(model, 3, 4), [5, 6, 1], biases, 4, seed=0)]
    assert first[:2] == [order[3], order[7]] and first[2] in order[:10]


def test_summarize_by_default_says_only_what_the_article_says(models, articles):
    texts = [*articles["article"].unique()[:2], "Rain.", articles["article"].iloc[0]]
    easy, hard = (legible.summarize(texts, target, models / "t5") for target in (80, 30))
    assert easy[2] == "Rain." and easy[3] == easy[0] == legible.summarize(texts[:1], 80, models / "t5")[0]
    for text, *pair in zip(texts[:2], easy, hard, strict=False):
        assert fre_or_nan(pair[0]) > fre_or_nan(pair[1]) + 20
        assert set(plain_words(" ".join(pair))) <= set(plain_words(text))
