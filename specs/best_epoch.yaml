# Test accuracy at the best validation epoch, from the trainer_state.json that Hugging Face's
# Trainer writes. The files in specs/best_epoch/ are synthetic.
#
#   expc compile specs/best_epoch.yaml
#   expc verdict specs/best_epoch.yaml
expc: 1
id: best_epoch
question: Does a cosine schedule beat a constant learning rate by a point of test accuracy?
limits:
  - The files are synthetic, and describe no real training.
  - Runs that diverge are left out, so this says nothing of how often each schedule does.

seeds: [1, 2, 3, 4, 5]
arms: [constant, cosine]

results:
  dimensions:
    epoch: {ragged: true}  # early stopping ends each run at its own epoch
  columns:
    val_loss: [epoch]
    test_accuracy: [epoch]
  sources:
    - path: specs/best_epoch/{arm}-seed{seed}/trainer_state.json
      format: trainer_state
      columns: {val_loss: eval_validation_loss, test_accuracy: eval_test_accuracy}

measures:
  selected: test_accuracy(epoch=argmin(val_loss))

gates:
  converged:
    require: all(finite(val_loss), over=epoch)
    on_fail: exclude
    min_seeds: 4

reads:
  gain:
    label: Test accuracy at the best validation epoch
    measure: selected
    effect: cosine - constant
    inference: {method: t}
    held: effect >= 0.01 and ci_low > 0
    falsified: ci_high < 0.01
