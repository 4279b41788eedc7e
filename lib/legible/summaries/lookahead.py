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
from functools import partial
from typing import Any

import torch

from legible.models.packing import Example
from legible.models.stepper import Row, Stepper

RIVALS, OWN_RIVALS = 72, 24  # rolled out at once: in all, and for one summary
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
        lanes = min(batch_size, len(requests))
        slots = list(range(lanes * self.k + min(RIVALS, lanes * OWN_RIVALS)))  # those that are free
        stepper = Stepper(model, requests, len(slots), tokens, at_once=lanes)
        waiting = deque(range(len(requests)))
        running: dict[int, tuple[_Search, list[_Branch]]] = {}
        written: list[list[int]] = [[] for _ in requests]

        def room() -> int:
            """The fewer summaries are left, the further ahead each may work. One place's rivals always fit."""
            return max(self.k - 1, min(OWN_RIVALS, RIVALS // (len(running) + len(waiting))))

        while waiting or running:
            while waiting and len(running) < lanes:
                row, cue = waiting[0], requests[waiting[0]].cue
                search = self._search(stepper, slots, room, cue, partial(fre_of, row), targets[row], tokens)
                running[row] = (search, next(search))
                waiting.popleft()
            branches = [(row, branch) for row, (_, asked) in running.items() for branch in asked]
            logits = stepper.step(
                [Row(row, one.tokens[-1], one.slot, len(one.tokens) - 1) for row, one in branches]
            )
            log_p, best = logits.float().log_softmax(-1).topk(self.k)
            for (_, branch), ids, values in zip(branches, best.tolist(), log_p.tolist(), strict=True):
                branch.options.append(list(zip(ids, values, strict=True)))
                branch.tokens.append(ids[0])
            for row, (search, _) in list(running.items()):
                try:
                    running[row] = (search, next(search))
                except StopIteration as finished:
                    written[row] = finished.value
                    del running[row]
        return written

    def _search(
        self,
        stepper: Stepper,
        slots: list[int],
        room: Callable[[], int],
        cue: Sequence[int],
        fre_of: Callable[[list[int]], float],
        target: float,
        length: int,
    ) -> _Search:
        end, can_skip = stepper.end, self._peaks_at(target)

        def roll_out(branches: list[_Branch]) -> Generator[list[_Branch], None, None]:
            while unfinished := [
                b
                for b in branches
                if len(b.tokens) <= b.reach and (len(b.tokens) == 1 or b.tokens[-1] != end)
            ]:
                yield unfinished

        def worth(log_p: float, branch: _Branch) -> float:
            return self.rule(log_p, fre_of(branch.tokens[1 + len(cue) :]), target, self.weight)

        leader = _Branch(slots.pop(), [stepper.start], [])
        for token in cue:
            yield [leader]
            leader.tokens[-1] = token
        settled, limit = len(cue), len(cue) + length
        while settled < limit and (not settled or leader.tokens[settled] != end):
            # The leader usually wins, so the rivals of the next few places are rolled out together.
            taken, contests, most = [leader.slot], [], room()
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
                if len(taken) - 1 + len(others) > most:
                    break
                rivals = []
                for token, log_p in others:
                    taken.append(slot := slots.pop())
                    stepper.copy(leader.slot, slot, place)
                    tokens = [*leader.tokens[:place], token]
                    rivals.append((log_p, _Branch(slot, tokens, leader.options[:place], leader.reach)))
                contests.append((best, rivals))
                if leader.tokens[place] == end or len(taken) > most:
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
            slots.extend(slot for slot in taken if slot != leader.slot)
        slots.append(leader.slot)
        return leader.tokens[1 + len(cue) : settled + 1]

    def _peaks_at(self, target: float) -> bool:
        """Whether no score beats the target's under this rule. A reader's own rule may prefer another."""
        scores = [math.nan, *(target + miss / 2 for miss in range(-400, 401))]
        top = self.rule(-1.0, target, target, self.weight)
        return all(self.rule(-1.0, fre, target, self.weight) <= top for fre in scores)
