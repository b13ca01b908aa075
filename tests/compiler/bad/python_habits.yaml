expc: 1
id: bad
question: Is b above a?
seeds: [1, 2, 3]
arms: [a, b]
results: {columns: [x]}
measures:
  power: x ^ 2
  index: x[0]
  method: x.mean()
  code: __import__('os')
  both: x > 0 && x < 1
reads:
  gain:
    measure: x
    effect: b - a
    held: effect = 1
    falsified: effect < 5%
