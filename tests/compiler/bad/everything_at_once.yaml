expc: 1
id: bad
question: Is b above a?
seeds: [1, 2, 3]
arms: [a, b]
results: {columns: [x]}
confidence: high
bands: {band: 2 * wide}
gates:
  ok: {require: y > 0, on_fail: stop}
  fine: {require: xx > 0}
reads:
  gain:
    measure: x
    effect: b - a
    held: effect > 1
    falsifed: effect < zero
    sumary: medain
