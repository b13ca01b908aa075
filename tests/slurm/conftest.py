"""A private Slurm on 127.0.0.1, with no accounting, tiny arrays, and two GPUs in name only."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from jobs_support import Study, until

SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")

CONFIGURATION = """
ClusterName=expc
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=100000
SlurmdParameters=config_overrides
MaxArraySize=4
MinJobAge=600
KillWait=2
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName={host} NodeAddr={address} CPUs=4 RealMemory=4000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES PriorityTier=2
PartitionName=spare Nodes=ALL PriorityTier=1 GraceTime=120
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def queue_is_empty():
    return not slurm("squeue", "--noheader")


def empty_the_queue():
    slurm("scancel", "--me")
    until(queue_is_empty)


def free_ports():
    with socket.socket() as one, socket.socket() as two:
        one.bind(("127.0.0.1", 0))
        two.bind(("127.0.0.1", 0))
        return [one.getsockname()[1], two.getsockname()[1]]


def own_address():
    """Slurm's daemons listen on whatever the host's name stands for."""
    return socket.gethostbyname(socket.gethostname())


def what_prevents_slurm():
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=SEARCH_PATH)]:
        return f"{', '.join(missing)} not installed"
    if os.geteuid():
        return "slurmd needs root"
    if not own_address().startswith("127."):
        return "it would listen beyond this machine; map the host's name to 127.0.0.1"
    return None


def start(stack, folder, program, *arguments):
    with (folder / f"{program}.log").open("w") as log:
        command = [shutil.which(program, path=SEARCH_PATH), *arguments]
        daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    stack.callback(daemon.wait)
    stack.callback(daemon.terminate)

    def check():
        assert daemon.poll() is None, (folder / f"{program}.log").read_text()
        return True

    return check


@pytest.fixture(scope="session")
def private_slurm():
    if reason := what_prevents_slurm():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no Slurm: {reason}")
    with ExitStack() as stack:
        # Not pytest's folder, whose path is too long for a socket.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)
        host, address = socket.gethostname().split(".")[0], own_address()
        text = CONFIGURATION.format(host=host, address=address, folder=folder, ports=free_ports())
        (folder / "slurm.conf").write_text(text)
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        point_at(patch, folder / "slurm.conf")

        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        munged = start(stack, folder, "munged", "-F", f"--socket={folder}/munge.socket", *files)
        until(lambda: munged() and (folder / "munge.socket").exists())
        daemons = [start(stack, folder, name, "-D") for name in ("slurmctld", "slurmd")]
        until(lambda: all(each() for each in daemons) and node_is_idle())
        stack.callback(empty_the_queue)
        patch.undo()
        yield folder / "slurm.conf"
        point_at(patch, folder / "slurm.conf")


def node_is_idle():
    asked = subprocess.run(["sinfo", "-h", "-o", "%t"], capture_output=True, text=True)
    return asked.stdout.strip() == "idle"


def point_at(patch, configuration):
    """Also when the tests themselves run in a job of a real cluster."""
    for name in list(os.environ):
        if name.startswith(("SLURM", "SBATCH_", "SQUEUE_", "SCANCEL_", "OMP_NUM", "CUDA_VISIBLE")):
            patch.delenv(name)
    patch.setenv("SLURM_CONF", str(configuration))


class ClusterStudy(Study):
    slurm = staticmethod(slurm)

    def submit(self, *options, code=0):
        return self.verdict("--on", "slurm", *options, code=code)

    def drain(self):
        until(queue_is_empty)

    def job(self, job):
        """What Slurm itself says of a job, for as long as it remembers it."""
        fields = slurm("scontrol", "--oneliner", "show", "job", job).splitlines()[0].split()
        return dict(field.split("=", 1) for field in fields if "=" in field)

    def job_of(self, run):
        return self.status()[run]["slurm"]["job"]

    def verdict_log(self):
        logs = self.root.glob("results/study/slurm/*-verdict-*.log")
        return max(logs, key=lambda log: int(log.name.split("-")[0])).read_text()


@pytest.fixture
def study(private_slurm, tmp_path, monkeypatch):
    point_at(monkeypatch, private_slurm)
    study = ClusterStudy(tmp_path / "a 100%j project")
    yield study
    monkeypatch.undo()  # of any stand-ins
    point_at(monkeypatch, private_slurm)
    study.stop_background()
    empty_the_queue()
