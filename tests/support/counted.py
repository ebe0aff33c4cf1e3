"""A tree for configs to name, which counts its fits and can be stopped at one of them."""

import ctypes
import os
import time
from pathlib import Path
from typing import ClassVar

from sklearn.tree import DecisionTreeClassifier

from tests.support.searches import OUTSIDE


class Counted(DecisionTreeClassifier):
    fits: ClassVar[list] = []

    def fit(self, X, y):
        if len(Counted.fits) == OUTSIDE.stop_after:
            raise KeyboardInterrupt
        if str(len(Counted.fits)) == os.environ.get("COUNTED_HANGS_AFTER"):
            Path("hanging").touch()
            time.sleep(600)
        Counted.fits.append(self.max_depth)
        return super().fit(X, y)


class Talkative(DecisionTreeClassifier):
    def fit(self, X, y):
        print("from Python")
        ctypes.CDLL(None).puts(b"from C")
        return super().fit(X, y)
