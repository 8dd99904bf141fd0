"""Trains on tables with no flags but the label's, beside scikit-learn's MLP with its defaults.

Each folder holds train.csv and test.csv, gzipped or not. Perceptile's CPU time is that of the whole
command. scikit-learn's is that of reading, fitting and predicting, without starting Python and importing.
"""

import argparse
import json
import resource
import statistics
import subprocess
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.metrics import root_mean_squared_error, zero_one_loss
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


@dataclass(frozen=True)
class Score:
    error: float  # in percent, or the RMSE of a regression
    seconds: float
    regression: bool


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def perceptile(program: Path, folder: Path, label: str, seed: int) -> Score:
    with TemporaryDirectory() as out:
        flags = ["--data", str(folder), "--label-column", label, "--seed", str(seed), "--out", out]
        start = children_seconds()
        done = subprocess.run(
            [program, "train", *flags, "--device", "cpu", "--json"], capture_output=True, check=True
        )
        seconds = children_seconds() - start
    result = json.loads(done.stdout)
    if "test_rmse" in result:
        return Score(result["test_rmse"], seconds, regression=True)
    return Score(100 * result["test_errors"] / result["test_count"], seconds, regression=False)


def scikit_learn(folder: Path, label: str, seed: int, *, regression: bool) -> Score:
    start = time.process_time()
    train, test = (pd.read_csv(next(folder.glob(f"{split}.csv*"))) for split in ("train", "test"))
    encoding = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    model = make_pipeline(encoding, (MLPRegressor if regression else MLPClassifier)(random_state=seed))
    # MLPRegressor does not scale its target, and would not converge without that.
    mean, deviation = (train[label].mean(), train[label].std()) if regression else (0, 1)
    model.fit(train.drop(columns=label), (train[label] - mean) / deviation if regression else train[label])
    predicted = model.predict(test.drop(columns=label))
    if regression:
        error = root_mean_squared_error(test[label], predicted * deviation + mean)
    else:
        error = 100 * zero_one_loss(test[label], predicted)
    return Score(error, time.process_time() - start, regression)


def mean_of(scores: list[Score]) -> tuple[float, float]:
    return statistics.mean(one.error for one in scores), statistics.mean(one.seconds for one in scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FOLDER:LABEL")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/bin/perceptile")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    print("| Table | Perceptile | scikit-learn | CPU time | scikit-learn's |\n|---|---|---|---|---|")
    shares = []
    for table in arguments.tables:
        name, label = table.rsplit(":", 1)
        seeds = range(1, arguments.seeds + 1)
        ours = [perceptile(arguments.program, Path(name), label, seed) for seed in seeds]
        theirs = [scikit_learn(Path(name), label, seed, regression=ours[0].regression) for seed in seeds]
        (error, seconds), (peer_error, peer_seconds) = mean_of(ours), mean_of(theirs)
        form = "RMSE {:.2f}" if ours[0].regression else "{:.2f}%"
        errors = f"{form.format(error)} | {form.format(peer_error)}"
        print(f"| `{Path(name).name}` | {errors} | {seconds:.2f} s | {peer_seconds:.2f} s |", flush=True)
        shares.append(seconds / peer_seconds)
    print(f"\nCPU time as a share of scikit-learn's, geometric mean: {statistics.geometric_mean(shares):.3f}")


if __name__ == "__main__":
    main()
