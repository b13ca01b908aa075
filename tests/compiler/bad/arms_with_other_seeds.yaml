expc: 1
id: bad
question: Is b above a?
arms:
  a: {seeds: [1, 2]}
  b: {seeds: [2, 3]}
results: {columns: [x]}
reads:
  gain:
    held: effect > 1
    falsified: effect < 0
    statistic: mean(x(arm=b) - x(arm=a), over=seed)
