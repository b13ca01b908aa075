expc: 1
id: bad
question: Is b above a?
seeds: [1, 2, 3]
arms: [a, b]
results: {columns: [x]}
bands: {band: 0.1}
reads:
  gain:
    measure: x
    effect: b - a
    held: efect > bnad
    falsified: effect < 0 and c > 1
