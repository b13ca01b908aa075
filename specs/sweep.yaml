# yaml-language-server: $schema=../schemas/spec.schema.json
expc: 1
id: sweep
question: Does heavy momentum raise test accuracy by two points, whatever the learning rate?
limits: [One synthetic task and a fixed number of steps.]

seeds: [1, 2, 3, 4, 5]
arms:
  plain: {params: {momentum: 0.0}}
  light: {params: {momentum: 0.5}}
  heavy: {params: {momentum: 0.9}}
grid:
  lr: [0.001, 0.01, 0.1]

run:
  command: python specs/sweep/train.py --lr {lr} --momentum {momentum} --seed {seed} --out-dir {out_dir}
resources: {cpus: 1, time: 5m}
results:
  columns: [accuracy]

smoke: {arm: plain, seed: 1, grid: {lr: 0.01}}
gates:
  learns: {require: accuracy > 0.3, runs: smoke}   # chance is 0.2

reads:
  gain:
    measure: accuracy
    each: lr
    effect: heavy - plain
    held: effect >= 0.02
    falsified: effect <= 0
sanity:
  light_is_between:
    measure: accuracy(lr=0.001)
    effect: light
    expect: plain <= light <= heavy
