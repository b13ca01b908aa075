expc: 1
id: bad
question: Is b above a?
seeds: [1, 2, 3]
arms: [a, b]
results: {columns: [x]}
panels:
  trained: [villain, child]
  held_out: {members: [child, chef], size: 3, disjoint_from: trained}
  rest: trained - [vilain]
  more: traned + [chef]
  twice: [chef, chef]
reads:
  gain:
    measure: x
    effect: b - a
    held: effect > 1
    falsified: effect < 0
