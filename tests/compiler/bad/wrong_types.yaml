expc: 1
id: bad
question: Is b above a?
seeds: 3
arms: {a: 1, b: {label: [x]}}
results: {columns: [x]}
