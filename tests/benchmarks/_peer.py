"""Times OpenCV's contributed algorithms. Their wheel replaces the plain one, so they run in another environment."""

import pickle
import subprocess
import sys
import time
import venv
from contextlib import contextmanager
from pathlib import Path

import cv2

ENVIRONMENT = Path(__file__).parents[2] / "build" / "peer"


def add_peer_argument(parser):
    parser.add_argument(
        "--peer",
        metavar="PYTHON",
        help="a Python with opencv-contrib-python-headless, or 'none' (default: one is set up in build/peer)",
    )


@contextmanager
def started_peer(python):
    """Give a function from an algorithm's name, an RGB image and parameters to its milliseconds and its result."""
    command = [python or _own_python(), "-I", __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def call(*request):
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)

        yield call


def _own_python():
    python, ready = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin") / "python", ENVIRONMENT / "ready"
    if not ready.exists():
        venv.create(ENVIRONMENT, with_pip=True)
        subprocess.check_call([python, "-m", "pip", "install", "--quiet", "opencv-contrib-python-headless"])
        ready.touch()
    return python


def _selective_search(image):
    search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    search.setBaseImage(image)
    search.switchToSelectiveSearchFast()
    return search.process()


def _segmentation(image, k, min_size, sigma):
    return cv2.ximgproc.segmentation.createGraphSegmentation(sigma, k, min_size).processImage(image)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    while sys.stdin.buffer.peek():
        name, pixels, *parameters = pickle.load(sys.stdin.buffer)
        function = {"selective search": _selective_search, "segmentation": _segmentation}[name]
        pixels, began = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), time.perf_counter()
        found = function(pixels, *parameters)
        pickle.dump((1000 * (time.perf_counter() - began), found), sys.stdout.buffer)
        sys.stdout.buffer.flush()
