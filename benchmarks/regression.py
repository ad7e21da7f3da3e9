"""Mutation testing of exported regression tests: python -m benchmarks.regression [ARCHIVE MODEL]

Each threshold and output of the model is changed in many ways. A change on which the exported cases pass is replayed
on the whole archive, where it must alter nothing. With no arguments it uses 3,000 synthetic insurance claims.
"""

import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

import verdict_analytics as va
from tests import builders
from tests.gates import mutants
from tests.replay.recording import saved
from verdict_analytics.gates.regression.case_file import read_cases
from verdict_analytics.model.read import read_model_file

FACTORS = ("0.000000001", "0.00001", "0.0001", "0.0003", "0.001", "0.003", "0.01", "0.05", "0.5")


def main(work: Path) -> None:
    if sys.argv[1:]:
        archive, model = va.Archive(sys.argv[1]), Path(sys.argv[2])
    else:
        model = saved(work, mutants.claims_model())
        archive = builders.archive_of(work, *mutants.claims_traces(model, 3000), models=[model])
    started, cpu = time.perf_counter(), time.process_time()
    summary = archive.export_tests(work / "tests.jsonl").row(0, named=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    took = f"{time.perf_counter() - started:.1f} s ({time.process_time() - cpu:.1f} s of CPU), {peak:.2f} GB"
    print(f"{summary['cases']} cases from {summary['traces']:,} traces in {took}", flush=True)
    cases = read_cases(work / "tests.jsonl").values()
    passing, caught = mutants.survivors(mutants.mutants(read_model_file(model), FACTORS), cases)
    archive = archive.where(model_hash=summary["model_hash"])
    missed = [name for name, changed in passing if mutants.alters_a_result(archive, changed)]
    print(f"{caught} mutants caught, {len(passing) - len(missed)} alter no recorded result, {len(missed)} missed")
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        main(Path(folder))
