"""Time the Trainer on lenet: against a hand-written loop, and two ranks against one.

python -m benchmarks.trainer [overhead] [ranks]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from statistics import median

from benchmarks.timing import positive

STEPS, BATCH = 20, 256


def prepare(**options):
    """Two functions that each train a LeNet for one epoch: by hand, and with a Trainer."""
    import nanograd as ng

    ng.manual_seed(0)
    (images, labels), _ = ng.data.load_mnist()
    data = images[: STEPS * BATCH], labels[: STEPS * BATCH]
    batches = ng.data.DataLoader(data, BATCH, shuffle=True)
    model = ng.models.LeNet()
    optimizer = ng.optimizer.SGD(model.parameters(), lr=0.1)
    trainer = ng.training.Trainer(model, ng.cross_entropy, optimizer, **options)

    def by_hand():
        for x, y in batches:
            loss = ng.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()

    return by_hand, lambda: trainer.fit(batches, epochs=1)


def step_time(epoch):
    start = time.perf_counter()
    epoch()
    return (time.perf_counter() - start) / STEPS


def overhead(rounds):
    by_hand, with_trainer = prepare()
    times = [(step_time(by_hand), step_time(with_trainer)) for _ in range(rounds + 1)][1:]
    extra = median(trainer / hand for hand, trainer in times) - 1
    hand, trainer = (1e3 * median(column) for column in zip(*times, strict=True))
    print(
        f"By hand {hand:.2f} ms a step, Trainer {trainer:.2f} ms: {extra:+.1%}, target 5% at most"
    )
    return extra <= 0.05


def as_one_rank(rounds):
    """In each round rank 0 trains alone while the other sleeps, and then they train together."""
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    alone, together = prepare()[1], prepare(data_parallel=True)[1]
    times = []
    for _ in range(rounds + 1):
        one = step_time(alone) if world.rank == 0 else None
        ready = world.Ibarrier()
        while not ready.Test():  # a plain barrier spins, and could slow rank 0 down
            time.sleep(0.002)
        world.Barrier()
        times.append((one, step_time(together)))
    if world.rank == 0:
        print(json.dumps(times[1:]))


def ranks(rounds):
    folders = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    mpiexec = shutil.which("mpiexec", path=folders)
    if mpiexec is None:
        raise SystemExit("There is no mpiexec. Install one: pip install mpi4py mpich")
    program = f"from benchmarks.trainer import as_one_rank; as_one_rank({rounds})"
    command = [mpiexec, "-n", "2", sys.executable, "-c", program]
    times = json.loads(subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}))
    speedup = median(one / two for one, two in times)
    one, two = (1e3 * median(column) for column in zip(*times, strict=True))
    print(f"One rank {one:.2f} ms a step, two {two:.2f} ms: {speedup:.2f}x, target 1.6x at least")
    return speedup >= 1.6


def main():
    parts = {"overhead": overhead, "ranks": ranks}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="overhead|ranks", default=list(parts))
    parser.add_argument("--rounds", type=positive, default=21, help="turns each takes")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part called {unknown.pop()}")
    met = [parts[name](options.rounds) for name in options.parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
