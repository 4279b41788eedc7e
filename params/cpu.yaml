# The published run: real data, cut to an estimated nine hours on two cores. It scores the test sets.
# quick.yaml explains each setting.
base: quick

split: test
nli_split: test
minutes:
  {01_data: 0.8, 02_instruct: 100, 03_rl: 35, 04_lookahead: 100, 05_human_eval: 5, 06_korean_nile: 210,
   07_translation_errors: 90}

articles: cnn_dailymail
nli: flute
nli_korean: flute_ko
ratings: public
clear: true
rated_summaries: true
judge_split: test

levels: true
adapters: new
train_articles: 0
eval_articles: 200
few_articles: 50
judged_articles: 25
example_articles: 3
instruct_rate: 2e-3
curve_examples: [512, 1024, 2048, 4096]
ppo_steps: 64
ppo_prompts: 8
ppo_rate: 3e-4
causal_source_tokens: 512
causal_examples: 192
grpo_steps: 8
rewriter: train
bertscore_model: distilbert/distilbert-base-uncased@12040accade4e8a0f71eabdb258fecc2e7e948be
bertscore_layer: 5
consistency_judge: question
consistency_model: google/flan-t5-large@0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a

english_generator_rate: 1e-3
korean_generator_epochs: 3
korean_generator_rate: 8e-4
classifier_rate: 1e-3
post_hoc_epochs: 3
post_hoc_rate: 5e-4
nli_seeds: [0, 1, 2]
nli_ablations: [premise_only, hypothesis_only, gold]
translation_encoders:
  mDeBERTa: MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7@b5113eb38ab63efdd7f280f8c144ea8b13f978ce
  XLM-R: FacebookAI/xlm-roberta-base@e73636d4f797dec63c3081bb6ed5c7b0bb3f2089
  MiniLM: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42
translation_rate: 4e-4
rated_translations: true
