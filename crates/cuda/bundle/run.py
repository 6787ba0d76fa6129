"""Verifies serrate's CUDA backend on this machine's GPU, and times it beside FBGEMM.

Each step is a process with a time limit, and together they stay under ten minutes. Their logs go
to $OUT, or else to `logs`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
SUMMARY_MARK = "summary: "


@dataclass(frozen=True)
class Step:
    name: str
    seconds: int
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)


def steps(device: str) -> list[Step]:
    # Without a GPU, these tests then fail, where they would be ignored.
    tests = [str(HERE / "gpu-tests"), "--include-ignored"]
    sanitizer = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    # The backend probes whether host memory is pinned, and tests provoke failed allocations.
    checked = [sanitizer, "--error-exitcode=1", "--report-api-errors=no", "--tool"]
    few = {"SERRATE_CUDA_EFFORT": "10"}

    def script(name: str, *arguments: str) -> list[str]:
        return [sys.executable, str(HERE / name), f"--device={device}", *arguments]

    return [
        Step("goldens, properties, graphs", 90, tests, {"SERRATE_CUDA_EFFORT": "300"}),
        Step("memcheck", 80, [*checked, "memcheck", *tests, "--skip=large"], few),
        Step("racecheck", 80, [*checked, "racecheck", *tests, "medium"], few),
        Step("torch: goldens, streams, graphs", 60, script("through_torch.py")),
        Step("beside FBGEMM, scale 1", 110, script("beside_peers.py", "--scale=1")),
        Step("beside FBGEMM, scale 8", 160, script("beside_peers.py", "--scale=8")),
    ]


def perform(step: Step, environment: dict[str, str], log: Path) -> str:
    with log.open("w") as output:
        try:
            status = subprocess.run(
                step.command,
                env=environment | step.environment,
                stdout=output,
                stderr=subprocess.STDOUT,
                timeout=step.seconds,
                check=False,
            ).returncode
        except subprocess.TimeoutExpired:
            return "TIMED OUT"
        except OSError as error:
            print(error, file=output)
            return "NOT RUN"
    return "FAILED" if status else "passed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the steps whose names contain this")
    parser.add_argument(
        "--device", default="cuda", choices=["cuda", "cpu"], help="cpu rehearses the torch steps"
    )
    options = parser.parse_args()
    chosen = [step for step in steps(options.device) if options.only in step.name]
    if not chosen:
        parser.error(f"no step's name contains {options.only!r}")
    logs = Path(os.environ.get("OUT", HERE / "logs"))
    logs.mkdir(parents=True, exist_ok=True)

    table, outcomes = [], []
    with tempfile.TemporaryDirectory() as peers:
        if (HERE / "peers.tar.xz").exists():
            with tarfile.open(HERE / "peers.tar.xz") as archive:
                archive.extractall(peers, filter="data")
        modules = [str(HERE / folder) for folder in ("python", "compare", "golden/python")]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([*modules, peers]),
            "SERRATE_GOLDEN_DIR": str(HERE / "golden"),
            "SERRATE_PEERS": peers,
        }
        for number, step in enumerate(chosen, 1):
            log, start = logs / f"step-{number}.log", time.monotonic()
            outcomes.append(perform(step, environment, log))
            table.append(f"{step.name:36}{outcomes[-1]:10}{time.monotonic() - start:5.0f} s")
            lines = log.read_text(errors="replace").splitlines()
            print(table[-1], *(lines[-15:] if outcomes[-1] != "passed" else []), sep="\n")
            marked = (line for line in lines if line.startswith(SUMMARY_MARK))
            table += [f"    {line.removeprefix(SUMMARY_MARK)}" for line in marked]
    print(f"\nLogs are in {logs}.", *table, sep="\n")
    sys.exit(set(outcomes) != {"passed"})


if __name__ == "__main__":
    main()
