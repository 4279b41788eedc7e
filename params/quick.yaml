# The whole study on the sample inside the package. Its summarizers start from the shipped adapters, so they
# show real effects, but on too few articles to prove anything.
# Your own profile needs only what differs from this one, or from the profile that its `base:` names.

split: validation        # the articles that are scored; score `test` once, for a design that is frozen
nli_split: validation    # likewise, the inference rows
seed: 0                  # chooses training rows, orders batches, draws rollouts
precision: auto          # for training: float32, bfloat16, or bfloat16 where the hardware has it
dropout: false           # it slows training on a processor, and one epoch has little to overfit
processes: 1             # more than one: each long call runs as that many launched processes
accelerate_config: ""    # launch them with this Accelerate configuration file
minutes:                 # each notebook's time on two cores, for the estimate of the time left
  {01_data: 0.2, 02_instruct: 3.2, 03_rl: 2.4, 04_lookahead: 3, 05_human_eval: 0.2, 06_korean_nile: 4.5,
   07_translation_errors: 1.8}

# Data. A value other than the names listed is your own file.
articles: sample         # sample, cnn_dailymail or cnn_dailymail_full
article_columns: {}      # our name: your column, as in {article: body}; usual names are found without this
nli: sample              # sample or flute
nli_columns: {}
nli_korean: sample       # sample, flute_ko (translated if the data folder lacks it) or translate
nli_korean_columns: {}
ratings: simulated       # simulated or public (ReproHum and Goyal); or a file, or a folder of files
ratings_columns: {}
ratings_key: ""          # the key of the batch that your ratings answer
best_rank: null          # for ratings with a row for each system and its rank: is the lowest or the highest best?
encoding: utf-8          # of your own text files, or of each, as in {nli_korean: cp949}, which Korean Excel writes
levels: false            # with CNN's articles: read the Levels corpus's openings, and learn from its summaries
clear: false             # whether to use CLEAR, CEFR-SP and TSAR: they check our scorer, and give predicted_easiness
rated_summaries: false   # whether to check the metrics against SummEval and QAGS

# Summaries. A model is a folder, or a hub name with an optional @revision.
summary_model: google/flan-t5-base@7bcac572ce56db69c1ea7c8af255c5d7c9672fc2
adapters: shipped        # shipped: training continues from the published adapters that fit the models; or new
instruct_in: decoder     # where the instruction goes: decoder, or encoder (before the article, as in the paper)
targets: [90, 70, 50, 30]
train_articles: 32       # rows of article and reference; 0 is all
eval_articles: 6         # each is summarized at every target; 0 is all
few_articles: 2          # the first of those: lookahead, best_of_k, ours, grpo and grpo_start are scored on no more
judged_articles: 0       # the first of those, which `consistency` covers; 0 is all
example_articles: 2      # of the built-in sample: they are shown, and make up the rating batch
source_tokens: 512       # instruction and article; the article is cut to fit
summary_tokens: 100
instruct_epochs: 1
instruct_batch: 8        # references in a step
instruct_rate: 2e-4
curve_model: google/flan-t5-small@0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab
curve_examples: []       # with `levels`: after how many training examples the control of curve_model is measured
curve_rate: 3e-3
ppo_steps: 3
ppo_prompts: 4           # articles in a step
ppo_rollouts: 4          # summaries drawn for each
ppo_epochs: 2
ppo_rate: 1e-3
ppo_credit: whole        # whole: each token gets its rollout's lead over the others; or discounted, as in the paper
causal_model:            # of grpo and grpo_start
  HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac
causal_source_tokens: 64 # of the article alone
causal_examples: 16      # for its fine-tuning; 0 is all
causal_rate: 2e-4
grpo_steps: 2            # each of two articles and ppo_rollouts summaries
grpo_rate: 1e-5
lookahead_k: 5           # candidates at each step
lookahead_n: 20          # tokens in a rollout
lookahead_w: 25          # weight of the readability term
drafts: 8                # the k of best_of_k
rewriter: shipped        # of `ours`: shipped, train (on the Levels corpus), or an earlier run's models/ours
rewriter_model:          # the T5 that `train` starts from
  google/flan-t5-large@0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a

# Metrics. None of them guides training or decoding.
bertscore_model: sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41
bertscore_layer: 5
consistency_judge: entailment  # entailment; question, which is a little better and six times as slow; factcc or unieval
consistency_model: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli@6f5cf0a2b59cabb106aca4c287eed12e357e90eb
coherence_judge: flow          # flow, which needs no model, or unieval
coherence_model: MingZhong/unieval-sum
easiness_encoder: FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b
easiness_layers: 6             # only its first layers are run
judge_split: validation        # which rated texts notebook 05 reports on; choose a metric on validation

# The rating batch.
raters: 12
rater_minutes: 30

# Inference. A generator is a T5, mT5 or BART, a causal model, or a BERT or RoBERTa that fills masks.
nile_generators: train   # or shipped, to explain FLUTE with the shipped generators as they are
english_generator: google/flan-t5-large@0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a
korean_generator: FacebookAI/xlm-roberta-base@e73636d4f797dec63c3081bb6ed5c7b0bb3f2089
english_encoder: &mdeberta  # of the classifiers: a BERT, RoBERTa, ELECTRA or DeBERTa-v3
  MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7@b5113eb38ab63efdd7f280f8c144ea8b13f978ce
korean_encoder: *mdeberta
english_pair_model:      # the encoder of `ours` and `ours_baseline`
  MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli@b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7
korean_pair_model: *mdeberta
nli_train_rows: 0        # 0 is all
nli_eval_rows: 0
nli_tokens: 64           # for each of premise, hypothesis and the two explanations
explained_folds: 1       # how many of the two training folds get explanations; 2 doubles the cost
generator_per_label: false  # true, as in NILE; or one generator, which is told the label
generator_batch: 8
english_generator_epochs: 1
english_generator_rate: 1e-4
korean_generator_epochs: 1
korean_generator_rate: 1e-4
trained_layers: 6        # a classifier trains only its encoder's last layers; 0 is all
nli_batch: 16            # of a classifier
nli_seeds: [0]           # the baselines and nile_ns with append train on each; the rest on the first
classifier_epochs: 1     # of a classifier that reads the pair
classifier_rate: 2e-4
post_hoc_epochs: 1       # of nile_ph, whose task is new to its encoder
post_hoc_rate: 2e-4
nli_ablations: [hypothesis_only, gold]  # also premise_only, nearest, in_fold, filtered, negatives

# Translation.
translation_model: facebook/nllb-200-distilled-600M
detector_encoder: &minilm  # it has to put a word and its translation close together
  sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42
translation_encoders: {mDeBERTa: *mdeberta, MiniLM: *minilm}  # compared in notebook 07, beside korean_encoder
translation_epochs: 1      # of those, but for korean_encoder
translation_rate: 2e-4     # of the same ones
rated_translations: false  # whether to measure the detectors on TIDE and the MQM set
