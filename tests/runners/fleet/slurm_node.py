"""A one-node Slurm of the current account's own, on loopback, with its own munge."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.service_fixtures import eventually

_SEARCH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = {name: shutil.which(name, path=_SEARCH) for name in ("munged", "slurmctld", "slurmd", "sbatch")}

_CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=node Default=YES State=UP
"""


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


class Slurm:
    def __init__(self, folder):
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def __call__(self, *command):
        return subprocess.run(command, env=os.environ | self.env, capture_output=True, text=True, check=False).stdout

    def states(self):
        return sorted(self("squeue", "--noheader", "--format=%T").split())


@contextmanager
def one_node(folder):
    """The node has two cores, whatever the machine has."""
    facts = {"host": socket.gethostname().partition(".")[0], "user": getpass.getuser(), "ports": _free_ports()}
    (folder / "slurm.conf").write_text(_CONFIGURATION.format(folder=folder, **facts))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    slurm = Slurm(folder)
    with ExitStack() as stack:

        def start(name, *arguments):
            log = stack.enter_context((folder / f"{name}.log").open("wb"))
            process = subprocess.Popen([PROGRAMS[name], *arguments], env=os.environ | slurm.env, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.terminate)

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", *(f"--{option}={folder}/munge.{end}" for option, end in files.items()))
        eventually((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        eventually(lambda: slurm("sinfo", "--noheader", "--format=%T").strip() == "idle")
        try:
            yield slurm
        finally:
            slurm("scancel", "--full", "--signal=KILL", f"--user={facts['user']}")
            slurm("scancel", f"--user={facts['user']}")
            eventually(lambda: not slurm.states())
