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
    measure: >
      mean(x(persona=[villain, chlid]),
           over=persona)
    effect: b - a
    held: effect > 1
    falsified: effect < 0
