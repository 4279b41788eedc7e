"""Times what users call, from the start of its process, on an input and on ten times as much.

It writes outputs/interfaces.csv. It imports nothing large, since a child's peak memory starts at its parent's.
"""

import argparse
import csv
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TABLE = Path(__file__).parents[2] / "outputs/interfaces.csv"
LEGIBLE = str(Path(sys.executable).with_name("legible"))


def python(code):
    return [sys.executable, "-c", f"import json, legible; {code}"]


def summarize(method):
    return python(f"legible.summarize(legible.read_articles('input.csv')['article'], 70, method={method!r})")


LINES = "map(json.loads, open('input.jsonl', encoding='utf-8'))"
EXPLAIN = python(f"[legible.explain(row['premise'], row['hypothesis']) for row in {LINES}]")
SUMMARIZE = [LEGIBLE, "summarize", "input.csv", "--target", "70"]
CALLS = {  # the kind of input, the smaller number of rows, and the command
    "score_text": ("articles", 500, python(f"[legible.score_text(row['article']) for row in {LINES}]")),
    "read_articles": ("articles", 1500, python("legible.read_articles('input.csv')")),
    "read_nli": ("English pairs", 700, python("legible.read_nli('input.csv')")),
    "read_ratings": ("judgements", 2000, python("legible.read_ratings('input.csv')")),
    "rank_systems": ("judgements", 2000, python("legible.rank_systems(legible.read_ratings('input.csv'))")),
    "legible summarize": ("articles", 2, SUMMARIZE),
    "legible summarize --method compose": ("articles", 100, [*SUMMARIZE, "--method", "compose"]),
    "summarize, instruct": ("articles", 8, summarize("instruct")),
    "summarize, lookahead": ("articles", 2, summarize("lookahead")),
    "explain, English": ("English pairs", 3, EXPLAIN),
    "explain, Korean": ("Korean pairs", 3, EXPLAIN),
    "legible --help": ("", 0, [LEGIBLE, "--help"]),
    "legible run cpu --replay": ("", 0, [LEGIBLE, "run", "cpu", "--replay", "--out", "run"]),
    "legible run quick --only 03, cached": ("", 0, [LEGIBLE, "run", "--only", "03", "--out", "run"]),
}


def write_input(kind, size, data, folder):
    import pandas as pd

    import legible
    from legible.data.corpora import load_nli
    from legible.data.ratings import read_reprohum
    from legible.data.rows import SAMPLE
    from legible.data.sources import locate
    from legible.study import places

    def files(name):
        return locate(name, data, places.cache() / "downloads")

    if kind == "articles":
        rows = pd.read_parquet(next(file for file in files("cnn_dailymail") if file.stem == "train"))
    elif kind == "English pairs":
        rows = load_nli("flute", files("flute")).drop(columns=["split", "group"])
    elif kind == "Korean pairs":
        rows = legible.read_nli(SAMPLE[2])
    else:  # ReproHum's, again and again under new names for the items
        real = read_reprohum(files("reprohum"))
        rows = pd.concat(real.assign(item=real["item"] + f"-{copy}") for copy in range(size // len(real) + 1))
    rows = rows.sample(size, random_state=0)
    rows.to_csv(folder / "input.csv", index=False)
    rows.to_json(folder / "input.jsonl", orient="records", lines=True)


def measure(command, folder):
    """Seconds, and the peak memory in MB of the largest process, as Linux counts it."""
    began = time.perf_counter()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "log").read_text())
    return {"seconds": round(time.perf_counter() - began, 1), "peak_mb": usage.ru_maxrss >> 10}


def rows_of(call, data):
    kind, size, command = CALLS[call]
    for rows in [size, 10 * size] if kind else [""]:
        with tempfile.TemporaryDirectory() as scratch:
            if kind:
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    pool.apply(write_input, (kind, rows, data, Path(scratch)))
            if call.endswith("cached"):
                measure(command, Path(scratch))
            yield {"call": call, "input": kind, "rows": rows, **measure(command, Path(scratch))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of data sets; others are downloaded")
    parser.add_argument("only", nargs="*", help="the calls whose names hold one of these words")
    asked = parser.parse_args()
    table = list(csv.DictReader(TABLE.read_text().splitlines())) if TABLE.exists() else []
    for call in (name for name in CALLS if any(word in name for word in asked.only or [""])):
        found = list(rows_of(call, asked.data))
        print(*found, sep="\n", flush=True)
        table = [row for row in table if row["call"] != call] + found
        with TABLE.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(found[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(sorted(table, key=lambda row: list(CALLS).index(row["call"])))
