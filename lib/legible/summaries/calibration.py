"""Finding how hard to push for each reading ease."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.optimize import isotonic_regression

from legible.models.loading import load_tokenizer
from legible.models.resume import in_chunks
from legible.summaries.pushing import head_start, write_pushed
from legible.summaries.steering import PUSHES, load_summarizer, save_summarizer
from legible.summaries.wording import repetition
from legible.text import fre_or_nan


def calibrate(
    articles: pd.DataFrame,
    model: Path,
    *,
    source_tokens: int,
    summary_tokens: int,
    batch_size: int,
    folder: Path,
) -> dict[str, Any]:
    """Summarizes the articles at each push. The model that it returns reads the median FRE's curve backwards."""
    tokenizer, network = load_tokenizer(model), load_summarizer(model)

    def measure(chunk: pd.DataFrame) -> pd.DataFrame:
        summaries = write_pushed(network, tokenizer, chunk, source_tokens, summary_tokens)["summary"]
        return chunk[["id", "push"]].assign(
            fre=summaries.map(fre_or_nan),
            head_start=chunk["article"].map(head_start),
            repetition=summaries.map(repetition),
        )

    asked = articles.drop_duplicates("group").merge(pd.DataFrame({"push": PUSHES}), how="cross")
    readings = in_chunks(asked, measure, folder, batch_size)
    earned = readings["fre"] - readings["head_start"]
    medians = earned.groupby(readings["push"]).median().interpolate(limit_direction="both")
    if medians.isna().any():
        raise ValueError("The steered model wrote nothing that has a score. Lower steering_rate.")
    rising = isotonic_regression(medians).x + 1e-3 * np.arange(len(PUSHES))
    network.steering.eases.copy_(torch.tensor(rising))
    return {"model": save_summarizer(network, tokenizer, folder / "model"), "readings": readings}
