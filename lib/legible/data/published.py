"""The figures that the papers report, to set beside ours."""

from pathlib import Path

import pandas as pd

RIBEIRO = "Ribeiro, Bansal and Dreyer, EMNLP 2023"
CITATIONS = {
    "ribeiro2023_control": RIBEIRO,
    "ribeiro2023_by_level": RIBEIRO,
    "ribeiro2023_human": RIBEIRO,
    "ribeiro2023_factuality": RIBEIRO,
    "yoon2022_nile": "Yoon, HCLT 2022",
    "reprohum_best_worst": "van Miltenburg et al. 2023",
}


def published(name: str) -> pd.DataFrame:
    """One published table. Reading levels are given as their targets, and accuracies in percent."""
    if name not in CITATIONS:
        raise ValueError(f"Unknown published table {name!r}. Use one of: {', '.join(CITATIONS)}.")
    return pd.read_csv(Path(__file__).parent / "published_tables" / f"{name}.csv")
