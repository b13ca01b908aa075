expc: 1
id: bad
question: Is b above a?
seeds: [1, 2, 3]
arms: [a, b]
results:
  dimensions: {persona: [villain, dictator, child], epoch: {ragged: true}, item: {count: 5}}
  columns: {x: [persona], loss: [epoch], correct: [item]}
measures:
  one: mean(x)
  two: mean(x, over=personas)
  three: maen(x, over=persona)
  four: count(correct, over=item)
  five: pearson(x, over=persona)
reads:
  gain:
    measure: x(persona=child)
    effect: b - a
    held: effect > 1
    falsified: effect < 0
