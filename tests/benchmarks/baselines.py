"""What a researcher would write first: the stock Trainer, and a plain PPO loop."""

import copy

import numpy as np
import torch
from datasets import Dataset
from transformers import PrinterCallback, Trainer, TrainingArguments

from legible.summaries import ppo
from legible.summaries.prompts import score_prompt
from legible.summaries.rewards import gaussian_reward, reward_all


def stock_trainer(model, rows, collator, recipe, folder):
    """Float32, the model's own dropout, batches in random order and padded to their longest row."""
    settings = TrainingArguments(
        folder,
        per_device_train_batch_size=recipe.batch_size,
        num_train_epochs=recipe.epochs,
        learning_rate=recipe.rate,
        seed=recipe.seed,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        dataloader_pin_memory=torch.cuda.is_available(),
    )
    trainer = Trainer(model, settings, collator, Dataset.from_dict(rows))
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return model.eval()


def plain_ppo(policy, words, articles, settings, source_tokens, summary_tokens):
    """Each rollout is a row of its own, encoded anew by every pass that needs it."""
    reference, critic = copy.deepcopy(policy), torch.nn.Linear(policy.config.d_model, 1, device=policy.device)
    optimizer = torch.optim.AdamW([*policy.parameters(), *critic.parameters()], lr=settings.rate)

    def score(model, batch, written):
        output = model(**batch, decoder_input_ids=written[:, :-1], output_hidden_states=True)
        log_p = output.logits.log_softmax(-1).gather(2, written[:, 1:, None])[..., 0]
        return log_p, critic(output.decoder_hidden_states[-1].detach())[..., 0]

    for step in range(settings.steps):
        rng = np.random.default_rng([settings.seed, step])
        chosen = rng.integers(len(articles), size=settings.prompts).repeat(settings.rollouts)
        targets = rng.integers(10, 96, settings.prompts).repeat(settings.rollouts).tolist()
        texts = [
            f"{score_prompt(target)} {articles[row]}" for row, target in zip(chosen, targets, strict=True)
        ]
        batch = words(texts, truncation=True, max_length=source_tokens, padding=True, return_tensors="pt").to(
            policy.device
        )
        with torch.no_grad():
            written = policy.generate(**batch, do_sample=True, top_k=0, max_new_tokens=summary_tokens)
            mask = (written[:, 1:] != words.pad_token_id).float()
            old_log_p, values = score(policy, batch, written)
            rewards = -settings.kl_weight * (old_log_p - score(reference, batch, written)[0])
            earned = reward_all(
                gaussian_reward, words.batch_decode(written, skip_special_tokens=True), targets
            )
            rewards[range(len(texts)), mask.sum(1).long() - 1] += rewards.new_tensor(earned)
            advantages = ppo.gae(rewards, values, mask)
            returns, real = advantages + values, advantages[mask.bool()]
            advantages = (advantages - real.mean()) / real.std()
        for _ in range(settings.epochs):
            log_p, values = score(policy, batch, written)
            losses = ppo.clipped_loss(log_p, old_log_p, advantages) + 0.5 * (values - returns).square()
            ((losses * mask).sum() / mask.sum()).backward()
            torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
