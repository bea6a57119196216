"""Walk-forward folds over row numbers."""

import numpy as np


def purged_folds(rows, train_size, test_size, purge):
    for start in range(train_size + purge, rows - test_size + 1, test_size):
        stop = start - purge
        yield np.arange(stop - train_size, stop), np.arange(start, start + test_size)
