expc: 1
id: bad
question: Is b above a?
seeds: [1, 2, 3]
arms: [a, b]
results: {columns: [x]}
reads:
  gain:
    measure: x
    effect: b - a
    held: >
      effect > 1  # large
      and b > 2
    falsified: effect < 0
