"""Translating a data set with a hub model."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from sacrebleu import corpus_chrf
from transformers import AutoModelForSeq2SeqLM

from legible.models.decoding import greedy
from legible.models.hub import ModelError
from legible.models.loading import load_model, load_tokenizer
from legible.models.resume import in_chunks

TEXTS = ["premise", "hypothesis", "explanation"]
LANGUAGES = {"ko": ("Korean", "kor_Hang"), "de": ("German", "deu_Latn")}  # T5's name, NLLB's code
# Plain sentences that any working model gets nearly right. The translations are model-written.
KNOWN = {
    "The weather is good today.": {"ko": "오늘은 날씨가 좋습니다.", "de": "Das Wetter ist heute gut."},
    "My friend bought a new car.": {
        "ko": "내 친구는 새 차를 샀다.",
        "de": "Mein Freund kaufte ein neues Auto.",
    },
    "The children went to school.": {"ko": "아이들은 학교에 갔다.", "de": "Die Kinder gingen zur Schule."},
    "I drink coffee every morning.": {
        "ko": "나는 매일 아침 커피를 마신다.",
        "de": "Ich trinke jeden Morgen Kaffee.",
    },
}
LOWEST_CHRF = 15  # unrelated text in the right language scores under 10


def translator(model: Path, language: str) -> Callable[[Sequence[str]], list[str]]:
    """From English. Each family of models is told the language in its own way."""
    tokenizer, network = load_tokenizer(model), load_model(model, AutoModelForSeq2SeqLM)
    name, nllb_code = LANGUAGES[language]
    prefix, settings = "", {}
    if hasattr(tokenizer, "get_lang_id"):  # M2M100
        tokenizer.src_lang = "en"
        settings["forced_bos_token_id"] = tokenizer.get_lang_id(language)
    elif nllb_code in tokenizer.get_vocab():
        tokenizer.src_lang = "eng_Latn"
        settings["forced_bos_token_id"] = tokenizer.convert_tokens_to_ids(nllb_code)
    elif network.config.model_type == "marian":  # only a model with several target languages has codes
        codes = [f">>{code}<<" for code in (language, nllb_code, nllb_code[:3])]
        prefix = next((f"{code} " for code in codes if code in tokenizer.get_vocab()), "")
        settings["suppress_tokens"] = [tokenizer.pad_token_id]
    else:
        prefix = f"translate English to {name}: "

    def translate(texts: Sequence[str]) -> list[str]:
        sources = tokenizer([prefix + text for text in texts]).input_ids
        return greedy(network, tokenizer, sources, 16 + 2 * max(map(len, sources)), **settings)

    return translate


def translate_rows(rows: pd.DataFrame, model: Path, *, language: str = "ko", folder: Path) -> pd.DataFrame:
    """The same rows in another language. Each distinct text is translated once, so twins stay twins."""
    translate = translator(model, language)
    trial = translate(list(KNOWN))
    if corpus_chrf(trial, [[known[language] for known in KNOWN.values()]]).score < LOWEST_CHRF:
        raise ModelError(
            f"The translation model turned {next(iter(KNOWN))!r} into {trial[0]!r}, and fails the check on known "
            f"sentences. Name a translation_model that writes {LANGUAGES[language][0]}."
        )
    distinct = sorted(set(rows[TEXTS].to_numpy().ravel()) - {""}, key=lambda text: (len(text), text))
    began, typical = time.perf_counter(), distinct[len(distinct) // 2 :][:16]
    translate(typical)
    minutes = (time.perf_counter() - began) * len(distinct) / len(typical) / 60
    logging.getLogger("legible.notice").info(
        f"Translating {len(distinct):,} texts will take about {minutes:.0f} min. It resumes if stopped."
    )
    texts = pd.DataFrame({"english": distinct})
    done = in_chunks(texts, lambda chunk: chunk.assign(text=translate(chunk["english"].tolist())), folder, 16)
    translated = dict(zip(done["english"], done["text"], strict=True)) | {"": ""}
    return rows.assign(**{column: rows[column].map(translated) for column in TEXTS})
