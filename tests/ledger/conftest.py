import pytest

SPEC = """
expc: 1
id: study
question: Does the large model score higher?
seeds: [1, 2]
arms:
  small: {params: {model: tiny}}
  large: {params: {model: huge}}
run:
  command: sh job.sh {model} {seed} {items} {out}
  params: {items: 3}
results:
  dimensions: {item: {count: 3}}
  columns: {score: [item]}
bands:
  band: 0.033
reads:
  gain:
    measure: mean(score, over=item)
    effect: large - small
    held: effect >= band
    falsified: effect <= 0
"""

# The large model scores 0.04 more. `luck`, which is not pinned, stands for nondeterminism.
JOB = """
echo "$1 $2" >> calls.txt
case $1 in tiny) score=0.50 ;; huge) score=0.54 ;; *) score=0.10 ;; esac
[ -f luck ] && [ "$1" = huge ] && score=$(cat luck)
{
  printf '[{"item": 1, "score": %s}' $score
  for item in $(seq 2 "$3"); do printf ', {"item": %s, "score": %s}' "$item" $score; done
  printf ']'
} > "$4"
"""


@pytest.fixture
def study(project):
    """Registered, with no results yet."""
    project.write("spec.yaml", SPEC)
    project.write("job.sh", JOB)
    project.expc("compile", "spec.yaml")
    project.calls = lambda: (project.root / "calls.txt").read_text().splitlines()
    return project


@pytest.fixture
def finished(study):
    assert study.expc("run", "spec.yaml", "--json").json["verdict"] == "HELD"
    return study


@pytest.fixture
def git(project):
    def run(*arguments, code=0):
        author = ["-c", "user.name=tests", "-c", "user.email=tests@example.org"]
        return project.shell("git", *author, *arguments, code=code).out.strip()

    def commit(message):
        run("add", "-A")
        run("commit", "-qm", message)
        return run("rev-parse", "HEAD")

    run("init", "-q", "-b", "main")
    run.commit = commit
    return run
