"""Kill a process at random moments of saving, and check that a whole checkpoint loads each time.

    python scripts/kill_while_saving.py [KILLS]

Every weight and moment in a checkpoint equals its step, so a mixture of two saves would show.
"""

import multiprocessing
import random
import sys
import tempfile
import time
from pathlib import Path

import nanograd as ng


def build():
    model = ng.layer.Sequential(ng.layer.Dense(500, 500), ng.layer.Dense(500, 100))
    return model, ng.optimizer.Adam(model.parameters())


def save(path, model, optimizer, step):
    for parameter in model.parameters():
        values = parameter.data.fill_(step).numpy()
        optimizer.state[parameter] = {"step": step, "exp_avg": values, "exp_avg_sq": values}
    ng.training.save_checkpoint(path, model, optimizer)


def save_for_ever(path, step, report):
    model, optimizer = build()
    start = time.perf_counter()
    save(path, model, optimizer, step + 1)
    report.send(time.perf_counter() - start)
    for later in range(step + 2, 2**24):
        save(path, model, optimizer, later)


def whole_step(path):
    model, optimizer = build()
    step = ng.training.load_checkpoint(path, model, optimizer).step
    for parameter in model.parameters():
        for values in (parameter, *optimizer.state[parameter].values()):
            if not (ng.as_tensor(values) == step).all():
                raise SystemExit(f"The checkpoint of step {step} holds values from another.")
    return step


def main(kills):
    mid_write = step = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.safetensors")
        save(path, *build(), step)
        for _ in range(kills):
            ours, theirs = multiprocessing.Pipe()
            saver = multiprocessing.Process(target=save_for_ever, args=(path, step, theirs))
            saver.start()
            theirs.close()
            time.sleep(random.uniform(0, 2) * ours.recv())
            saver.kill()
            saver.join()
            left_over = len(list(Path(folder).glob(".*.partial")))
            before, step = step, whole_step(path)
            if step <= before or left_over > 1:
                raise SystemExit(f"Step {step} follows {before}, with {left_over} partial files.")
            mid_write += left_over
    print(f"A whole checkpoint loaded after each of {kills} kills, {mid_write} of them mid-write.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
