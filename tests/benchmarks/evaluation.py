"""Evaluation beside pycocotools on made-up COCO files with 1,000 boxes an image, and the report."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from cascadekit import evaluate_proposals
from cascadekit.datasets import read_dataset
from cascadekit.formats import read_proposals
from cascadekit.report import write_report
from tests.evaluation import coco_peer

BOXES = 1000


def add_arguments(parser):
    parser.add_argument("--images", type=int, default=150, help="so many, then ten times as many (default: 150)")


def run(args):
    logging.getLogger("cascadekit").setLevel(logging.ERROR)  # the made-up boxes are faulty on purpose
    measure(10)  # compiles the kernels and imports the plotting library
    figures = {}
    for images in (args.images, 10 * args.images):
        seconds, difference = measure(images)
        print(f"{images:,} images × {BOXES:,} boxes, seconds of CPU time")
        for step, value in seconds.items():
            print(f"  {step:28}{value:8.2f}")
        scoring = seconds["pycocotools scores"] / seconds["scoring, coco"]
        theirs = seconds["pycocotools reads"] + seconds["pycocotools scores"]
        whole = theirs / (seconds["reading"] + seconds["scoring, coco"])
        print(f"  {scoring:.0f}× pycocotools at scoring, {whole:.1f}× with reading; AR differs by {difference:.1e}")
        figures[images] = {"seconds": seconds, "scoring_ratio": scoring, "whole_ratio": whole, "difference": difference}
    return figures


def measure(images):
    """Return the seconds of each step, and the largest difference from pycocotools' figures."""
    seconds = {}

    def timed(step, function):
        start = process_time()
        result = function()
        seconds[step] = seconds.get(step, 0) + process_time() - start
        return result

    with TemporaryDirectory() as folder:
        annotations, results = Path(folder, "instances.json"), Path(folder, "results.json")
        coco_peer.write_dataset(annotations, images)
        coco_peer.write_results(annotations, results, BOXES)
        dataset = timed("reading", lambda: read_dataset(annotations))
        proposals = timed("reading", lambda: read_proposals(results, dataset=dataset))
        ours = timed("scoring, coco", lambda: evaluate_proposals(proposals, dataset, protocol="coco").metrics())
        evaluation = timed("scoring, best-overlap", lambda: evaluate_proposals(proposals, dataset))
        timed("scoring, best-overlap", evaluation.metrics)
        confident = {id: replace(own, scores=np.linspace(1, 0, len(own))) for id, own in proposals.items()}
        timed("scoring, with confidences", lambda: evaluate_proposals(confident, dataset).metrics())
        timed("report", lambda: write_report(evaluation, Path(folder, "report.html")))
        evaluator = timed("pycocotools reads", lambda: coco_peer.load(annotations, results))
        theirs = timed("pycocotools scores", lambda: coco_peer.average_recalls(evaluator))
    return seconds, abs(coco_peer.same_table(ours) - theirs).max()
