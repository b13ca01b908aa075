expc: 1
id: bad
question: Is b above a?
seeds: [1, 2]
arms:
  a: {params: {warmup: 0}}
  b: {params: {warmup: 500}}
run:
  command: train --lr {lrate} --out {out}
  params: {lr: 1e-5}
results: {columns: [x]}
reads:
  gain:
    measure: x
    effect: b - a
    held: effect > 1
    falsified: effect < 0
