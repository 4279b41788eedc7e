# The papers' scale, for GPUs. quick.yaml explains each setting; docs/speed.md estimates the cost.
base: quick

split: test
nli_split: test
dropout: true
processes: 1             # set it to your number of GPUs
minutes:                 # a rough guess for one A100
  {01_data: 15, 02_instruct: 6700, 03_rl: 1300, 04_lookahead: 700, 05_human_eval: 5, 06_korean_nile: 300,
   07_translation_errors: 60}

articles: cnn_dailymail_full
nli: flute
nli_korean: flute_ko
ratings: public
clear: true
rated_summaries: true
judge_split: test

summary_model: google/flan-t5-large@0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a
adapters: new
instruct_in: encoder
train_articles: 0
eval_articles: 0
few_articles: 2000
example_articles: 8
source_tokens: 1024
summary_tokens: 128
instruct_epochs: 20
instruct_batch: 8        # over all processes; raise it with their number
instruct_rate: 5e-4      # an adapter needs more than the paper's 1e-4
ppo_steps: 10000
ppo_prompts: 4           # likewise
ppo_rollouts: 2
ppo_epochs: 4
ppo_rate: 5e-5
ppo_credit: discounted
causal_model: openai-community/gpt2-medium
causal_source_tokens: 768
causal_examples: 100000
causal_rate: 5e-5
grpo_steps: 2000
grpo_rate: 2e-6
drafts: 24
rewriter: train
bertscore_model: FacebookAI/roberta-large
bertscore_layer: 17
consistency_judge: factcc
consistency_model: manueldeprada/FactCC
coherence_judge: unieval

english_generator: openai-community/gpt2-medium
korean_generator: EleutherAI/polyglot-ko-1.3b
english_encoder: FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b
korean_encoder: klue/roberta-base
translation_model: facebook/nllb-200-distilled-1.3B
rated_translations: true
translation_encoders:
  KLUE RoBERTa: klue/roberta-base
  mDeBERTa: MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7@b5113eb38ab63efdd7f280f8c144ea8b13f978ce
  XLM-R: FacebookAI/xlm-roberta-base@e73636d4f797dec63c3081bb6ed5c7b0bb3f2089
  MiniLM: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42
translation_epochs: 5
nli_ablations: [premise_only, hypothesis_only, gold, nearest, in_fold, filtered, negatives]
generator_per_label: true
generator_batch: 32
trained_layers: 0
explained_folds: 2
nli_tokens: 96
nli_batch: 32
nli_seeds: [0, 1, 2]
english_generator_epochs: 3
english_generator_rate: 5e-4  # adapters need about ten times NILE's rates
korean_generator_epochs: 3
korean_generator_rate: 2e-4
classifier_epochs: 3
classifier_rate: 2e-4
post_hoc_epochs: 3
