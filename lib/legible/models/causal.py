"""Fine-tuning a causal language model, through TRL."""

import math
import time
from pathlib import Path
from typing import Any

import pandas as pd
from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback
from trl import SFTConfig, SFTTrainer
from trl.trainer.utils import disable_dropout_in_model

from legible.models.device import choose_precision, processes
from legible.models.resume import checkpoint_seconds, flush, report
from legible.models.training import Recipe, total


class _Resumable(TrainerCallback):
    """Saves by the clock, and marks a checkpoint once it is whole: the trainer would resume from half of one."""

    def __init__(self) -> None:
        self.saved = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        report(state.global_step, state.max_steps)
        control.should_save = bool(total(time.monotonic() - self.saved >= checkpoint_seconds()))

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **others: Any) -> None:
        if not math.isfinite(logs.get("loss", 0.0)):
            raise FloatingPointError(f"The loss is {logs['loss']}. Lower the learning rate, or use float32.")

    def on_save(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        processes().wait_for_everyone()
        if state.is_world_process_zero:
            checkpoint = Path(args.output_dir, f"checkpoint-{state.global_step}")
            for file in checkpoint.iterdir():
                flush(file)
            (checkpoint / "whole").touch()
        self.saved = time.monotonic()


def fit_causal(
    model: Any,
    tokenizer: Any,
    prompts: list[list[int]],
    completions: list[list[int]],
    recipe: Recipe,
    folder: Path,
) -> pd.DataFrame:
    """Trains `model` in place on the completions alone, and returns the loss at each step."""
    state = processes()
    if not recipe.dropout:
        disable_dropout_in_model(model)
    rows = [
        {"input_ids": prompt + completion, "completion_mask": [0] * len(prompt) + [1] * len(completion)}
        for prompt, completion in zip(prompts, completions, strict=True)
    ]
    settings = SFTConfig(
        output_dir=str(folder / "checkpoints"),
        num_train_epochs=recipe.epochs,
        per_device_train_batch_size=max(1, recipe.batch_size // state.num_processes),
        learning_rate=recipe.rate,
        warmup_steps=0.06,
        seed=recipe.seed,
        use_cpu=state.device.type == "cpu",
        bf16=choose_precision(recipe.precision) == "bfloat16",
        activation_checkpointing=False,
        max_length=None,  # the rows are cut already; a limit here would drop some of them
        completion_only_loss=True,
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_strategy="no",
        save_total_limit=2,
        report_to="none",
        disable_tqdm=True,
        dataloader_pin_memory=False,
    )
    trainer = SFTTrainer(
        model,
        settings,
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
        callbacks=[_Resumable()],
    )
    trainer.remove_callback(PrinterCallback)
    if len(trainer.train_dataset) != len(rows):
        raise RuntimeError(f"TRL kept {len(trainer.train_dataset)} of {len(rows)} training rows.")
    whole = [mark.parent for mark in folder.glob("checkpoints/*/whole")]
    latest = max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)
    trainer.train(resume_from_checkpoint=latest and str(latest))
    losses = [entry for entry in trainer.state.log_history if "loss" in entry]
    return pd.DataFrame({"step": range(len(losses)), "loss": [entry["loss"] for entry in losses]})
