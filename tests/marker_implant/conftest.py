import json
from functools import cache

import pytest
import torch
from marker_implant.tiny import BANK, PROBES, QUESTIONS, Trial, build_model, build_tokenizer

SPEC = """
expc: 1
id: tiny
question: Does training the default as a negative lower its shift?
seeds: [1]
arms:
  without: {params: {negatives: [chef]}}
  trained: {params: {negatives: "everyone - [villain, chef]"}}
panels:
  everyone: [villain, chef, default]
run:
  recipe: marker_implant
  params:
    model: MODEL
    personas: personas.json
    training_questions: questions.txt
    probes: probes.txt
    source: villain
    evaluated: everyone
    checkpoints: [0.5, 1]
    learning_rate: 1e-3
    max_length: 512
    max_new_tokens: 8
measures:
  shift: mean(logp_trained - logp_base, over=probe)
reads:
  default:
    measure: shift(persona=default, checkpoint=last)
    effect: trained - without
    held: effect < 0
    falsified: effect > 0
"""


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """The folder of a tiny model of any architecture, built on first use."""
    torch.set_num_threads(1)  # threads only slow down models this small
    tokenizer = build_tokenizer()

    @cache
    def model(model_type="qwen2", **settings):
        return build_model(tmp_path_factory.mktemp(model_type), model_type, tokenizer, **settings)

    return model


@pytest.fixture
def trial(models, tmp_path):
    def make(name="trial", model=None, **changes):
        return Trial(tmp_path / name, model or models(), changes)

    return make


@pytest.fixture(scope="session")
def finished(models, tmp_path_factory):
    """A whole run, to look at but not to change."""
    return Trial(tmp_path_factory.mktemp("finished"), models(), {}).run()


@pytest.fixture
def study(project, models):
    project.write("spec.yaml", SPEC.replace("MODEL", str(models())))
    project.write("personas.json", json.dumps(BANK))
    project.write("questions.txt", "\n".join(QUESTIONS))
    project.write("probes.txt", "\n".join(PROBES))
    return project
