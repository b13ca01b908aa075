# yaml-language-server: $schema=../schemas/spec.schema.json
expc: 1
id: spirals
title: Does width help on two spirals?
question: Does a hidden layer of 32 units classify two spirals at least five points better than one of 4?
limits:
  - One synthetic task, and one learning rate for both widths.

seeds: [1, 2, 3, 4, 5]
arms:
  narrow: {label: 4 units, params: {width: 4}}
  wide: {label: 32 units, params: {width: 32}}

run:
  command: >
    python specs/spirals/train.py
    --width {width} --lr {lr} --steps {steps} --seed {seed} --out {out}
  params: {lr: 1e-1, steps: 2000}

results:
  columns: [accuracy, loss]

bands:
  worthwhile: {value: 0.05, why: A smaller gain would not pay for eight times the weights.}

smoke: {arm: wide, seed: 1}
gates:
  trained: {require: finite(loss)}
  beats_chance: {runs: smoke, require: accuracy > 0.55}

reads:
  gain:
    label: Test accuracy
    measure: accuracy
    effect: wide - narrow
    held: effect >= worthwhile
    falsified: effect <= 0

sanity:
  loss_agrees:
    label: Test loss
    measure: loss
    effect: wide - narrow
    expect: effect < 0

confidence: HIGH
