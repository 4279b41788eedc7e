"""Each family of translation models is told the language in its own way. The models are tiny and untrained."""

import io
import json

import pytest
import sentencepiece
import tiny
import torch
from transformers import (
    M2M100Config,
    M2M100ForConditionalGeneration,
    M2M100Tokenizer,
    MarianConfig,
    MarianMTModel,
    MarianTokenizer,
    NllbTokenizer,
)

from legible.models.device import processes
from legible.models.training import Recipe
from legible.translation.translate import KNOWN, translator

SIZES = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
SIZES = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in SIZES.items()} | {
    "d_model": 16
}


def build(family, folder):
    pieces = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(KNOWN), model_writer=pieces, model_type="char", minloglevel=2
    )
    (folder / "pieces.model").write_bytes(pieces.getvalue())
    tokens = ["<s>", "<pad>", "</s>", "<unk>", ">>kor<<", "▁", *sorted(set("".join(KNOWN)) - {" "})]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    (folder / "tokens.json").write_text(json.dumps(vocabulary))
    spm, tokens_file = str(folder / "pieces.model"), str(folder / "tokens.json")
    if family == "marian":
        words = MarianTokenizer(spm, spm, tokens_file)
        model = MarianMTModel(
            MarianConfig(
                vocab_size=len(tokens), pad_token_id=1, eos_token_id=2, decoder_start_token_id=1, **SIZES
            )
        )
    else:
        words = (
            M2M100Tokenizer(tokens_file, spm, src_lang="fr")
            if family == "m2m100"
            else NllbTokenizer(vocabulary, [], src_lang="fra_Latn")
        )
        model = M2M100ForConditionalGeneration(M2M100Config(vocab_size=400, **SIZES))
    words.save_pretrained(folder), model.save_pretrained(folder)
    return words, type(model)


@pytest.mark.parametrize(
    ("family", "source_starts", "output_starts"),
    [("m2m100", "__en__", "__ko__"), ("nllb", "eng_Latn", "kor_Hang"), ("marian", ">>kor<<", None)],
)
def test_the_language_codes_reach_the_model(family, source_starts, output_starts, tmp_path, monkeypatch):
    torch.manual_seed(0)
    words, kind = build(family, tmp_path)
    generate, seen = kind.generate, []

    def watched(model, **options):
        seen.extend([options["input_ids"][0].tolist(), (written := generate(model, **options))[0].tolist()])
        return written

    monkeypatch.setattr(kind, "generate", watched)
    assert len(translator(tmp_path, "ko")(["good day", "new car"])) == 2
    assert seen[0][0] == words.convert_tokens_to_ids(source_starts) != words.unk_token_id
    if output_starts:
        assert seen[1][1] == words.convert_tokens_to_ids(output_starts) != words.unk_token_id


@pytest.mark.slow
def test_without_a_korean_file_the_study_translates_its_own_and_says_so(fresh):
    words, model = tiny.tokenizer(), tiny.t5().to(processes().device)
    sources = words([f"translate English to Korean: {text}" for text in KNOWN]).input_ids
    targets = words([known["ko"] for known in KNOWN.values()]).input_ids
    tiny.fit_seq2seq(model, sources, targets, Recipe(200, 4, 1e-2, precision="float32"), fresh.folder)
    words.save_pretrained(fresh.folder / "translator"), model.save_pretrained(fresh.folder / "translator")
    settings = ["-p", "nli_korean", "flute_ko", "-p", "translation_model", "translator"]
    printed = fresh.run("--only", "01,06,07", *settings)
    assert printed.index("licence") < printed.index("texts will take about")
    assert len(list(fresh.cache.glob("stages/translate_rows-*"))) == 1
    assert set(fresh.table("nile_accuracy")["language"]) == {"en", "ko"}
    fresh.run("--only", "07", "--replay")
    notebook = (fresh.out / "07_translation_errors.ipynb").read_text(encoding="utf-8")
    assert "made by the profile&#x27;s translation model" in notebook
    assert set(fresh.table("translation_effect")["test_text"]) == {"english", "natural"}
