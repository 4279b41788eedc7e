"""What a researcher would use first: the stock Trainer and `generate`, and CTranslate2."""

import ctranslate2
import torch
from datasets import Dataset
from peft import PeftModel
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PrinterCallback,
    T5EncoderModel,
    Trainer,
    TrainingArguments,
)

from legible.summaries import rewriter
from legible.summaries.ours import Summarizer


def stock_trainer(model, rows, collator, recipe, folder, bf16=False):
    """Batches come in random order, and are padded to their longest row."""
    settings = TrainingArguments(
        folder,
        per_device_train_batch_size=recipe.batch_size,
        num_train_epochs=recipe.epochs,
        learning_rate=recipe.rate,
        seed=recipe.seed,
        bf16=bf16,
        use_cpu=not torch.cuda.is_available(),
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        dataloader_pin_memory=torch.cuda.is_available(),
    )
    trainer = Trainer(model, settings, collator, Dataset.from_dict(rows))
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return model.eval()


def converted(model, tokenizer, folder):
    """A T5 in CTranslate2's format."""
    model.save_pretrained(folder / "merged"), tokenizer.save_pretrained(folder / "merged")
    return ctranslate2.converters.TransformersConverter(str(folder / "merged")).convert(str(folder / "ct2"))


def ctranslate2_writer(model, tokenizer, workers, tokens):
    """Greedy decoding in int8, with the cores shared among `workers` batches that run side by side."""
    threads = torch.get_num_threads() // workers
    translator = ctranslate2.Translator(
        model, compute_type="int8", inter_threads=workers, intra_threads=threads
    )

    def write(requests):
        sources = [tokenizer.convert_ids_to_tokens(one.source) for one in requests]
        cues = [tokenizer.convert_ids_to_tokens(one.cue) for one in requests]
        limits = {"max_decoding_length": tokens + len(cues[0]), "max_batch_size": len(requests) // workers}
        found = translator.translate_batch(sources, cues, beam_size=1, **limits)
        written = [one.hypotheses[0][len(cue) :] for one, cue in zip(found, cues, strict=True)]
        return [tokenizer.convert_tokens_to_string(one).strip() for one in written]

    return write


class StockRewriter:
    """transformers' beam search, with all of an article's key sentences in a batch."""

    def __init__(self, base, adapter):
        self.tokenizer = AutoTokenizer.from_pretrained(base)
        model = AutoModelForSeq2SeqLM.from_pretrained(base, dtype=torch.float32)
        self.model = PeftModel.from_pretrained(model, adapter).merge_and_unload()

    def __call__(self, sentences, levels):
        asked = [f"{rewriter.INSTRUCTION} {text}" for text in sentences]
        rows = [
            row
            for row, ids in enumerate(self.tokenizer(asked).input_ids)
            if len(ids) in rewriter.SOURCE_TOKENS
        ]
        rewrites = [[] for _ in sentences]
        for level in levels if rows else ():
            cue = [0, *self.tokenizer(rewriter.CUES[level], add_special_tokens=False).input_ids]
            found = self.model.generate(
                **self.tokenizer([asked[row] for row in rows], padding=True, return_tensors="pt"),
                decoder_input_ids=torch.tensor([cue] * len(rows)),
                num_beams=rewriter.BEAMS,
                num_return_sequences=rewriter.BEAMS,
                length_penalty=0.0,
                early_stopping=True,
                max_length=rewriter.REWRITE_TOKENS,
                return_dict_in_generate=True,
                output_scores=True,
            )
            texts = self.tokenizer.batch_decode(found.sequences[:, len(cue) :], skip_special_tokens=True)
            for beam, (text, log_p) in enumerate(zip(texts, found.sequences_scores.tolist(), strict=True)):
                rewrites[rows[beam // rewriter.BEAMS]].append(rewriter.Rewrite(level, text.strip(), log_p))
        return rewrites


def stock_summarizer(trained, base, checker):
    """The method of `summarize`, with each of its three models as transformers loads it in float32."""
    summarizer = Summarizer(trained, base, checker)
    summarizer.rewriter = StockRewriter(base, trained)
    layers = len(summarizer.selector.encoder.encoder.block)
    summarizer.selector.encoder.encoder = T5EncoderModel.from_pretrained(
        base, dtype=torch.float32, num_layers=layers
    )
    summarizer.checker.network = AutoModelForSequenceClassification.from_pretrained(
        checker, dtype=torch.float32
    )
    return summarizer
