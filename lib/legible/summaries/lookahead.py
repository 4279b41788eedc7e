"""Lookahead decoding: choose each token by where greedy decoding would take it.

The plain algorithm rolls out k candidates for n tokens at every step. This one writes the same tokens with
less work: the winner's rollout is the next step's first, less one token; a candidate that could not win
even with a perfect score is never rolled out; the rivals of neighbouring places share their passes through the
model; and each article moves at its own pace through one batch.
"""

import math
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

import torch

from legible.models.packing import Example
from legible.models.stepper import Memory, Stepper

Rule = Callable[[float, float, float, float], float]


def lookahead_rule(log_p: float, fre: float, target: float, weight: float) -> float:
    """A candidate's total: its log-probability, less a penalty for where its continuation lands."""
    closeness = 0.0 if math.isnan(fre) else 1 - abs(fre - target) / 100
    return log_p + weight * math.log(max(closeness, 1e-6))


@dataclass
class _Branch:
    slot: int
    tokens: list[int]  # from the decoder's start token on
    options: list[list[tuple[int, float]]]  # options[i]: the likeliest (token, log p) after tokens[i]
    reach: int = 0  # how many tokens its rollout is to have


# A search yields the branches whose last token has to go through the model, and returns its tokens.
_Search = Generator[list[_Branch], None, list[int]]


@dataclass(frozen=True)
class Lookahead:
    k: int = 5
    n: int = 20
    weight: float = 25.0
    rule: Rule = lookahead_rule
    real_words: bool = False  # whether a draft with an invented word counts as having no score

    @torch.inference_mode()
    def decode(
        self,
        model: Any,
        requests: Sequence[Example],
        targets: Sequence[float],
        fre_of: Callable[[int, list[int]], float],
        tokens: int,
        batch_size: int,
    ) -> list[list[int]]:
        """The tokens written for each request. `fre_of(row, tokens)` scores a draft of that row's summary."""
        lane_count, width = min(batch_size, len(requests)), 2 * self.k - 1  # a leader, and two places' rivals
        stepper = Stepper(model, lane_count * width, tokens + max(len(request.cue) for request in requests))
        encode = lru_cache(1)(stepper.encode)  # an article's requests are neighbours
        waiting, free = deque(range(len(requests))), list(range(lane_count))
        running: dict[int, tuple[int, Memory, _Search, list[_Branch]]] = {}
        written: list[list[int]] = [[] for _ in requests]
        while waiting or running:
            while waiting and free:
                row, lane = waiting.popleft(), free.pop()
                slots = range(lane * width, (lane + 1) * width)
                source, cue, _ = requests[row]
                search = self._search(stepper, slots, cue, partial(fre_of, row), targets[row], tokens)
                running[lane] = (row, encode(source), search, next(search))
            branches = [branch for *_, asked in running.values() for branch in asked]
            articles = [list(lanes) for _, lanes in groupby(running.values(), lambda lane: id(lane[1]))]
            logits = stepper.step(
                [(branch.tokens[-1], branch.slot, len(branch.tokens) - 1) for branch in branches],
                [(lanes[0][1], sum(len(asked) for *_, asked in lanes)) for lanes in articles],
            )
            log_p, best = logits.float().log_softmax(-1).topk(self.k)
            for branch, ids, values in zip(branches, best.tolist(), log_p.tolist(), strict=True):
                branch.options.append(list(zip(ids, values, strict=True)))
                branch.tokens.append(ids[0])
            for lane, (row, memory, search, _) in list(running.items()):
                try:
                    running[lane] = (row, memory, search, next(search))
                except StopIteration as finished:
                    written[row] = finished.value
                    del running[lane]
                    free.append(lane)
        return written

    def _search(
        self,
        stepper: Stepper,
        slots: range,
        cue: Sequence[int],
        fre_of: Callable[[list[int]], float],
        target: float,
        length: int,
    ) -> _Search:
        special = stepper.model.generation_config
        end, can_skip = stepper.model.config.eos_token_id, self._peaks_at(target)

        def roll_out(branches: list[_Branch]) -> Generator[list[_Branch], None, None]:
            while unfinished := [
                b
                for b in branches
                if len(b.tokens) <= b.reach and (len(b.tokens) == 1 or b.tokens[-1] != end)
            ]:
                yield unfinished

        def worth(log_p: float, branch: _Branch) -> float:
            return self.rule(log_p, fre_of(branch.tokens[1 + len(cue) :]), target, self.weight)

        leader = _Branch(slots[0], [special.decoder_start_token_id], [])
        for token in cue:
            yield [leader]
            leader.tokens[-1] = token
        settled, limit = len(cue), len(cue) + length
        while settled < limit and (not settled or leader.tokens[settled] != end):
            # The leader usually wins, so the rivals of the next few places are rolled out together.
            free, contests = [slot for slot in slots if slot != leader.slot], []
            for place in range(settled + 1, limit + 1):
                leader.reach = min(place + self.n, limit)
                yield from roll_out([leader])
                (_, first_log_p), *others = leader.options[place - 1]
                best = worth(first_log_p, leader)
                others = [
                    (token, log_p)
                    for token, log_p in others
                    if not can_skip or self.rule(log_p, target, target, self.weight) > best
                ]
                if len(others) > len(free):
                    break
                rivals = []
                for token, log_p in others:
                    stepper.copy(leader.slot, slot := free.pop(), place)
                    tokens = [*leader.tokens[:place], token]
                    rivals.append((log_p, _Branch(slot, tokens, leader.options[:place], leader.reach)))
                contests.append((best, rivals))
                if leader.tokens[place] == end or not free:
                    break
            yield from roll_out([rival for _, rivals in contests for _, rival in rivals])
            for best, rivals in contests:
                settled, winner = settled + 1, leader
                for log_p, rival in rivals:
                    if (total := worth(log_p, rival)) > best:
                        best, winner = total, rival
                if winner is not leader:  # the later contests were about a text that is not written
                    leader = winner
                    break
        return leader.tokens[1 + len(cue) : settled + 1]

    def _peaks_at(self, target: float) -> bool:
        """Whether no score beats the target's under this rule. A reader's own rule may prefer another."""
        scores = [math.nan, *(target + miss / 2 for miss in range(-400, 401))]
        top = self.rule(-1.0, target, target, self.weight)
        return all(self.rule(-1.0, fre, target, self.weight) <= top for fre in scores)
