"""Times OpenCV's contributed algorithms. Their wheel replaces the plain one, so they run in another environment."""

import json
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import cv2
import numpy as np

ENVIRONMENT = Path(__file__).parents[2] / "build" / "peer"


def add_peer_argument(parser):
    parser.add_argument(
        "--peer",
        metavar="PYTHON",
        help="a Python with opencv-contrib-python-headless, or 'none' (default: one is set up in build/peer)",
    )


def run_peer(python, images, algorithm, *parameters):
    """Return the peer's mean milliseconds on RGB images, and its result for each."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "images.npz"), *images)
        command = [python or _own_python(), "-I", __file__, Path(folder, "images.npz"), algorithm]
        elapsed = float(subprocess.check_output([*command, json.dumps(parameters)]))
        with np.load(Path(folder, "results.npz")) as results:
            return elapsed, list(results.values())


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
    pictures = [cv2.cvtColor(image, cv2.COLOR_RGB2BGR) for image in np.load(sys.argv[1]).values()]
    function = {"selective search": _selective_search, "segmentation": _segmentation}[sys.argv[2]]
    arguments = json.loads(sys.argv[3])
    function(pictures[0], *arguments)
    began = time.perf_counter()
    found = [function(picture, *arguments) for picture in pictures]
    print(1000 * (time.perf_counter() - began) / len(pictures))
    np.savez(Path(sys.argv[1]).with_name("results.npz"), *found)
