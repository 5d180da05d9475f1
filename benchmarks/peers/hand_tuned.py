"""One Gram matrix a fold, and `enet_path` along each row of the grid. It stores nothing."""

import warnings
from multiprocessing import Pool

import numpy as np
from problem import answer, folds, load, name, pooled_rows, rows
from sklearn import config_context
from sklearn.linear_model import enet_path

work, symbols = load()
alphas = np.array(sorted(work.grid["alpha"], reverse=True))
pool = pooled_rows(work, symbols) if work.pooled else None


def fold_errors(x, y, train, test):
    mean, level = x[train].mean(axis=0), y[train].mean(axis=0)
    z, centred = x[train] - mean, np.asfortranarray(y[train] - level)
    gram = z.T @ z
    std = np.sqrt(np.diag(gram) / len(z))
    gram, pulls = gram / np.outer(std, std), centred.T @ z / std
    z_test, actual = (x[test] - mean) / std, y[test] - level
    errors = np.zeros((len(work.grid["l1_ratio"]), len(alphas)))
    with warnings.catch_warnings(action="ignore"), config_context(skip_parameter_validation=True):
        for row, ratio in zip(errors, work.grid["l1_ratio"], strict=True):
            for h, pull in enumerate(pulls):
                given = {"precompute": gram, "Xy": pull, "check_input": False}
                slopes = enet_path(z, centred[:, h], l1_ratio=ratio, alphas=alphas, **given)[1]
                row += ((z_test @ slopes - actual[:, h, None]) ** 2).mean(axis=0)
    return errors / len(pulls)


def symbol_errors(index):
    x, y = rows(work, symbols[index])
    return np.mean([fold_errors(x, y, *fold) for fold in folds(work, len(x))], axis=0)


def pooled_errors(fold):
    return fold_errors(*pool, *fold)


def main():
    with Pool() as processes:
        if work.pooled:
            parts = processes.map(pooled_errors, folds(work, len(pool[0]), len(symbols)), 1)
        else:
            parts = processes.map(symbol_errors, range(len(symbols)), 1)
    return {
        name({"alpha": alpha, "l1_ratio": ratio}): error
        for ratio, row in zip(work.grid["l1_ratio"], np.mean(parts, axis=0), strict=True)
        for alpha, error in zip(alphas.tolist(), row, strict=True)
    }


if __name__ == "__main__":
    answer(main)
