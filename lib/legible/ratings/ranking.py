"""Three rankings of systems from best-worst judgements: counting, TrueSkill and Bradley-Terry."""

import math

import choix
import numpy as np
import pandas as pd
import trueskill
from scipy.sparse.csgraph import connected_components
from scipy.stats import t as student

from legible.ratings.judgements import appearances, best_worst, comparisons, item_totals
from legible.stats import resamples


def rank_systems(ratings: pd.DataFrame, *, draws: int = 400, orders: int = 20, seed: int = 0) -> pd.DataFrame:
    """One row for each criterion and system, strongest first.

    `lo` and `hi` bound `strength`, and `best_worst_lo` and `best_worst_hi` bound `best_worst`: 95% intervals
    from `draws` resamples of the items. `mu` and `sigma` are means over `orders` orders of the judgements.
    Systems of different `group`s are linked by no chain of comparisons, so their figures don't compare.
    """
    if draws < 2 or orders < 1:
        raise ValueError("Ranking needs draws of at least 2, and orders of at least 1.")
    shown, pairs = appearances(ratings), comparisons(ratings)
    if pairs.empty:
        raise ValueError("No judgement has the status 'ok', so there is nothing to rank.")
    tables = [
        _rank(rows, pairs[pairs["criterion"] == criterion], draws, orders, seed)
        for criterion, rows in shown.groupby("criterion")
    ]
    return pd.concat(tables, ignore_index=True)


def _rank(shown: pd.DataFrame, pairs: pd.DataFrame, draws: int, orders: int, seed: int) -> pd.DataFrame:
    net, times, items, systems = item_totals(shown)
    item = items.get_indexer(pairs["item"])
    first, second = systems.get_indexer(pairs["first"]), systems.get_indexer(pairs["second"])
    outcome = pairs["outcome"].to_numpy()
    wins = np.zeros((len(items), len(systems), len(systems)))
    np.add.at(wins, (item, first, second), (1 + outcome) / 2)  # a tie is half a win for each side
    np.add.at(wins, (item, second, first), (1 - outcome) / 2)
    met = (wins + wins.transpose(0, 2, 1)) > 0
    _, group = connected_components(met.any(axis=0), directed=False)

    drawn = resamples(np.arange(len(items)), draws, seed)
    score, strength = best_worst(net, times), bradley_terry(wins.sum(axis=0), group)
    score_margin = _margin([best_worst(net[rows], times[rows]) for rows in drawn], (times > 0).sum(axis=0))
    margin = _margin([bradley_terry(wins[rows].sum(axis=0), group) for rows in drawn], met.any(axis=2).sum(0))
    games = np.column_stack([first, second, outcome])
    rng = np.random.default_rng(seed)
    mu, sigma = np.mean([true_skill(rng.permutation(games), len(systems)) for _ in range(orders)], axis=0)
    table = pd.DataFrame(
        {
            "criterion": shown["criterion"].iloc[0],
            "system": systems,
            "n": times.sum(axis=0).astype(int),
            "best_worst": score,
            "mu": mu,
            "sigma": sigma,
            "strength": strength,
            "lo": strength - margin,
            "hi": strength + margin,
            "best_worst_lo": np.maximum(score - score_margin, -100),
            "best_worst_hi": np.minimum(score + score_margin, 100),
            "items": (times > 0).sum(axis=0),
            "never_met": len(systems) - 1 - met.any(axis=0).sum(axis=0),
            "group": group + 1,
        }
    )
    return table.sort_values(["group", "strength"], ascending=[True, False])


def _margin(drawn: list[np.ndarray], items: np.ndarray) -> np.ndarray:
    """Half a 95% interval for each system. Student's t, since percentiles are too narrow with few items."""
    free = np.where(items > 1, items - 1, np.nan)
    return student.ppf(0.975, free) * np.sqrt(items / free) * pd.DataFrame(drawn).std().to_numpy()


def bradley_terry(wins: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Log strengths from `wins[i, j]`, the times that i beat j. They average 0 within each group."""
    strength = np.full(len(wins), np.nan)
    played = (wins + wins.T).any(axis=0)
    for label in np.unique(group[played]):
        members = np.flatnonzero(group == label)
        # One imagined tie for each system, spread over its rivals, keeps an unbeaten system finite.
        prior = (1 - np.eye(len(members))) / (2 * (len(members) - 1))
        counts = wins[np.ix_(members, members)] + prior
        strength[members] = choix.ilsr_pairwise_dense(counts, max_iter=10_000, tol=1e-4)
    return np.where(played, strength, np.nan)


def true_skill(games: np.ndarray, systems: int) -> tuple[list[float], list[float]]:
    """Each system's μ and σ after `games`, whose rows are (first, second, outcome), taken in that order.

    This is `trueskill.rate_1vs1` in closed form, without the factor graph that it builds for every game.
    """
    ties = float(np.mean(games[:, 2] == 0)) if len(games) else 0.0
    env = trueskill.TrueSkill(tau=0, draw_probability=min(ties, 0.9))  # tau: a system does not drift
    draw_margin = trueskill.calc_draw_margin(env.draw_probability, 2, env)
    mu, variance = [env.mu] * systems, [env.sigma**2] * systems
    for first, second, outcome in games.tolist():
        winner, loser = (second, first) if outcome < 0 else (first, second)
        spread = math.sqrt(2 * env.beta**2 + variance[winner] + variance[loser])
        gap = ((mu[winner] - mu[loser]) / spread, draw_margin / spread)
        v, w = (env.v_win(*gap), env.w_win(*gap)) if outcome else (env.v_draw(*gap), env.w_draw(*gap))
        for system, sign in (winner, 1), (loser, -1):
            mu[system] += sign * v * variance[system] / spread
            variance[system] *= 1 - w * variance[system] / spread**2
    return mu, [math.sqrt(value) for value in variance]
