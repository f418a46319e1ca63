"""Open MPI jobs on a fabric, with UCX's RDMA transports as their only way between ranks."""

import re

LAUNCH = ("mpirun", "--mca", "plm_rsh_agent", "verbena ssh", "--bind-to", "none")
OVER_UCX = ("--mca", "pml", "ucx", "--mca", "osc", "ucx", "--mca", "btl", "self")


def start_job(fabric, hosts, *program, ranks_per_host=1, transport="rc", env=None):
    """Starts mpirun on the first of `hosts`. `env` reaches every rank."""
    slots = ",".join(f"{host}:{ranks_per_host}" for host in hosts)
    environment = {"UCX_TLS": f"{transport},self", **(env or {})}
    return fabric.start(hosts[0], *LAUNCH, "--host", slots, *OVER_UCX, *program, env=environment)


class CollectiveLoop:
    """A job that runs collectives and checks their data until `finish`. `job` is its process."""

    def __init__(self, fabric, hosts, **options):
        self._stop = fabric.sandbox.folder("mpi") / "stop"
        self.job = start_job(fabric, hosts, "mpi-check", "until", self._stop, **options)
        self.wait_for_progress()

    @property
    def rounds(self):
        return len(re.findall(r"^round \d+$", self.job.stdout, re.MULTILINE))

    def wait_for_progress(self, rounds=3):
        """Waits for more rounds. In each, every rank sends to every other."""
        wanted = self.rounds + rounds
        self.job.wait_for(lambda: self.rounds >= wanted, f"round {wanted}")

    def finish(self):
        self._stop.touch()
        assert "until: right" in self.job.wait().stdout, self.job.describe()
