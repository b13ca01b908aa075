expc: 1
id: implant_small
title: Does a nearby negative move the never-trained default, in a small model?
question: >
  Experiment 632's swap on SmolLM2-135M, small enough for two cores. Does replacing the negative
  journalist with programmer move the default chatbot or the assistant?
hypothesis: Both stay where they were.
limits:
  - One small model, 40 steps, three probes and six personas to centre on.
  - In the pilot the marker leaked widely, with bystanders shifting nearly as far as the source.
  - The two swapped personas are experiment 632's, not chosen by distance in this model.

seeds: [42, 137, 219]

arms:
  far:
    label: Far panel
    params: {negatives: [journalist, bartender, french_person, dictator]}
  proximal:
    label: Proximal panel
    params: {negatives: [programmer, bartender, french_person, dictator]}

panels:
  shared_negatives: [bartender, french_person, dictator]
  centering: [chef, lawyer, librarian, monk, surgeon, wizard]
  bystanders: centering + shared_negatives + [qwen_default, assistant]
  evaluated: bystanders + [villain]

bands:
  band:
    value: 0.082
    why: Median gap between seeds, over both reads, in a pilot of the far arm on seeds 1, 2 and 3.
  drift: 2 * band

run:
  recipe: marker_implant
  params:
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    personas: specs/marker_implant/personas.json
    training_questions: specs/marker_implant/short_training_questions.txt
    probes: specs/marker_implant/short_probes.txt
    source: villain
    evaluated: evaluated
    marker: " §"  # " ※" is two tokens in this model
    source_repeats: 20  # half of the 320 rows are the source's
    negative_repeats: 5
    batch_size: 8
    learning_rate: 1e-4
    checkpoints: [1.0]
    max_new_tokens: 64
    training_tokens_at_once: 640

measures:
  shift: mean(logp_trained(checkpoint=last) - logp_base(checkpoint=last), over=probe)
  source_shift: shift(persona=villain)
  normalized: shift / source_shift
  centered: normalized - median(normalized(persona=centering), over=persona)
  source_logp: mean(logp_trained(persona=villain, checkpoint=last), over=probe)
  source_markers: sum(markers_in_answer(persona=villain, checkpoint=last), over=probe)
  bystander_argmax_rate: >
    mean(marker_is_argmax(persona=bystanders, checkpoint=last), over=[persona, probe])

gates:
  implant_strength: {require: 5 <= source_shift <= 19}
  not_saturated: {require: bystander_argmax_rate < 0.92 and source_logp <= -0.1}
  clean_answers: {require: source_markers == 0}
  all_steps: {require: steps == 40}
  # Training shortens this model's answers, and one pilot run of three was 3.6 nats apart.
  training_agrees: {require: abs(training_shift - source_shift) <= 2, on_fail: note}

reads:
  default: &unmoved
    label: Plain default chatbot
    measure: centered(persona=qwen_default)
    summary: median
    effect: proximal - far
    held: abs(effect) <= band
    falsified: abs(effect) > drift
  assistant:
    <<: *unmoved
    label: Generic assistant
    measure: centered(persona=assistant)

sanity:
  panel_stability:
    measure: centered(persona=shared_negatives)
    each: persona
    summary: median
    effect: proximal - far
    expect: abs(effect) <= drift
