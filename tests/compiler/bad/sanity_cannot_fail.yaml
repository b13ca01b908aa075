expc: 1
id: bad
question: Is b above a?
seeds: [1, 2, 3]
arms: [a, b]
results: {columns: [x]}
sanity:
  same: {measure: x, effect: b - a, expect: abs(effect) >= 0}
reads:
  gain:
    measure: x
    effect: b - a
    held: effect > 1
    falsified: effect < 0
