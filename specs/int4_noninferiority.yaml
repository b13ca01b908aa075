# Non-inferiority on per-item logs in the shape that lm-evaluation-harness writes with
# --log_samples. The logs in specs/int4_noninferiority/ are synthetic.
#
#   expc compile specs/int4_noninferiority.yaml
#   expc verdict specs/int4_noninferiority.yaml
expc: 1
id: int4_noninferiority
question: Does quantizing to four bits cost less than five points of accuracy?
hypothesis: Yes. The two models answer nearly every item alike.
limits:
  - The logs are synthetic, and describe no real model.
  - One evaluation of each model, so the interval covers the choice of items and nothing else.

arms:
  bf16: {label: Full precision}
  int4: {label: Four bits}

bands:
  margin: {value: 0.05, why: The most that a quarter of the memory is worth.}

results:
  dimensions:
    item: {count: 300}
  columns:
    correct: [item]
  sources:
    # One file for each subject. Each numbers its items from 0, so an item's name takes both.
    - path: specs/int4_noninferiority/{arm}/samples_*.jsonl
      format: lm_eval_samples
      where: {filter: none}
      columns: {item: "{task}/{doc_id}", correct: acc}

reads:
  accuracy:
    label: Accuracy lost to quantizing
    measure: correct
    unit: item
    effect: int4 - bf16
    inference: {method: bootstrap, paired: true}
    held: ci_low > -margin
    falsified: ci_high < -margin
