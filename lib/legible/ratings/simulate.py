"""Planning a study: simulated raters of known skill, and the judgements that a difference needs."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase as POSITIONS

import numpy as np
import pandas as pd
from scipy.stats import norm

from legible.ratings.batch import Batch


def simulate_ratings(
    batch: Batch,
    strengths: Mapping[str, float],
    *,
    skills: Mapping[int, float] | None = None,
    shared: float = 0.3,
    seed: int = 0,
) -> pd.DataFrame:
    """The frame that `read_ratings` would give if simulated raters answered the batch, marked `simulated`.

    `strengths` are the systems' true Bradley-Terry log strengths. `skills` maps a share's number to the
    chance that its rater attends to a question: 1 by default, 0 for a random clicker. `shared` is the chance
    that an answer follows how good this article's summaries happen to be, and not the rater's own taste.
    """
    screens, skills, rng = batch.screens, skills or {}, np.random.default_rng(seed)
    systems = sorted(set("|".join(screens["shown"]).split("|")))
    if missing := [system for system in systems if system not in strengths]:
        raise ValueError(f"`strengths` lacks {', '.join(missing)}. Give one for every system in the batch.")
    if not set(skills) <= set(screens["share"]):
        raise ValueError(f"`skills` is keyed by share, from 1 to {screens['share'].max()}.")
    rows = []
    for criterion in batch.criteria:
        # Gumbel noise, whether the article's or the rater's, makes each pair follow Bradley-Terry exactly.
        luck = {
            item: dict(zip(systems, rng.gumbel(size=len(systems)), strict=True))
            for item in screens["item"].unique()
        }
        for share, screen, item, shown, check in screens[
            ["share", "screen", "item", "shown", "check"]
        ].to_numpy():
            seen, attends = shown.split("|"), rng.random() < skills.get(share, 1)
            noise = (
                [luck[item][system] for system in seen]
                if rng.random() < shared
                else rng.gumbel(size=len(seen))
            )
            quality = (
                np.add([strengths[system] for system in seen], noise) if attends else rng.random(len(seen))
            )
            picks = check if check and attends else POSITIONS[quality.argmax()] + POSITIONS[quality.argmin()]
            status = "ok" if not check else "check_passed" if picks == check else "check_failed"
            rows.append((criterion, item, f"simulated ({share})", shown, *picks, status, screen))
    ratings = pd.DataFrame(
        rows, columns=["criterion", "item", "rater", "shown", "best", "worst", "status", "row"]
    )
    return ratings.assign(seconds=np.nan, ordered=True, simulated=True)


def judgements_needed(
    differences: Sequence[float] = (5, 10, 20, 40),
    *,
    systems: int,
    size: int = 3,
    overlap: int = 3,
    agreement: float = 0.0,
    power: float = 0.8,
    level: float = 0.05,
) -> pd.DataFrame:
    """The judgements that a whole balanced study needs to tell apart two systems' best-worst scores.

    `differences` are in points of that score. `agreement` is Krippendorff's α: the more the `overlap` raters
    of a question agree, the less each one adds. The test is two-sided, at `level`, for one chosen pair.
    """
    gaps = np.asarray(differences, dtype=float)
    if not (2 <= size <= systems and overlap >= 1 and 0 < level < power < 1 and (gaps > 0).all()):
        raise ValueError("This needs positive differences, 2 <= size <= systems, and 0 < level < power < 1.")
    # Between equal systems, one judgement adds a variance of 4 / (systems - 1) to the gap in net counts,
    # and size / systems to each system's appearances.
    variance = 4 / (systems - 1) * (100 * systems / size) ** 2 * (1 + (overlap - 1) * max(agreement, 0))
    needed = np.ceil(variance * ((norm.ppf(1 - level / 2) + norm.ppf(power)) / gaps) ** 2).astype(int)
    each = np.ceil(needed * size / systems).astype(int)
    return pd.DataFrame({"difference": gaps, "systems": systems, "judgements": needed, "appearances": each})
