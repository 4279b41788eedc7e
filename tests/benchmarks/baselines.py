"""What a researcher would write first: the stock Trainer."""

import torch
from datasets import Dataset
from transformers import PrinterCallback, Trainer, TrainingArguments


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
