"""The plain algorithms: oracles for the tests and baselines for the benchmarks."""

import copy
import math

import torch
from transformers.modeling_outputs import BaseModelOutput

from legible.models.loading import pad


@torch.inference_mode()
def plain_lookahead(model, requests, targets, fre_of, tokens, k=5, n=20, weight=25.0, rule=None):
    """k greedy rollouts of n tokens at every step, batched, with transformers' key-value cache.

    Returns each row's tokens, and at each step how far the best total lay above the second.
    """

    def paper_rule(log_p, fre, target, weight):
        return log_p + weight * math.log(1e-6 if math.isnan(fre) else max(1 - abs(fre - target) / 100, 1e-6))

    def advance(last, cache, states, mask):
        output = model(
            encoder_outputs=BaseModelOutput(states),
            attention_mask=mask,
            decoder_input_ids=last[:, None],
            past_key_values=cache,
            use_cache=True,
        )
        return output.logits[:, -1].log_softmax(-1), output.past_key_values

    end, count = model.config.eos_token_id, len(requests)
    ids, mask = pad([request.source for request in requests], model.config.pad_token_id)
    states = model.get_encoder()(input_ids=ids, attention_mask=mask)[0]
    wide_states, wide_mask = states.repeat_interleave(k, 0), mask.repeat_interleave(k, 0)
    last, cache = torch.full((count,), model.config.decoder_start_token_id, device=model.device), None
    written, margins = [[] for _ in requests], [[] for _ in requests]
    for forced in zip(*(request.cue for request in requests), strict=True):
        last, cache = last.new_tensor(forced), advance(last, cache, states, mask)[1]
    for step in range(tokens):
        log_p, cache = advance(last, cache, states, mask)
        top_log_p, top = log_p.topk(k)
        wide_cache = copy.deepcopy(cache)
        wide_cache.batch_repeat_interleave(k)
        rollouts = top.reshape(-1, 1)
        for _ in range(min(n, tokens - step - 1)):
            if (rollouts == end).any(1).all():
                break
            following, wide_cache = advance(rollouts[:, -1], wide_cache, wide_states, wide_mask)
            rollouts = torch.cat([rollouts, following.argmax(-1, keepdim=True)], 1)
        for row in range(count):
            if end in written[row]:
                continue
            totals = []
            for choice, rollout in enumerate(rollouts[row * k : (row + 1) * k].tolist()):
                draft = written[row] + (rollout[: rollout.index(end) + 1] if end in rollout else rollout)
                totals.append(
                    (rule or paper_rule)(
                        top_log_p[row, choice].item(), fre_of(row, draft), targets[row], weight
                    )
                )
            last[row] = top[row, totals.index(max(totals))]
            written[row].append(last[row].item())
            margins[row].append(max(totals) - sorted(totals)[-2] if k > 1 else math.inf)
        if all(end in row for row in written):
            break
    return written, margins


def differences(ours, oracle, margins):
    """The rows that leave the oracle's tokens at a step whose totals did not tie within 1e-4."""
    wrong = []
    for row, (mine, theirs) in enumerate(zip(ours, oracle, strict=True)):
        parted = [step for step, (a, b) in enumerate(zip(mine, theirs, strict=False)) if a != b]
        if margins[row][parted[0]] > 1e-4 if parted else len(mine) != len(theirs):
            wrong.append(row)
    return wrong
