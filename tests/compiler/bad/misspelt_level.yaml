expc: 1
id: bad
question: Is b above a?
seeds: [1, 2, 3]
arms: [a, b]
results:
  dimensions: {persona: [villain, dictator, child], epoch: {ragged: true}, item: {count: 5}}
  columns: {x: [persona], loss: [epoch], correct: [item]}
reads:
  gain:
    measure: x(persona=dictater)
    effect: b - a
    held: effect > 1
    falsified: effect < 0
