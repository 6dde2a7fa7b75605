from dataclasses import replace

import lxml.html
import pytest

from cascadekit import Cascade, Layer, evaluate, evaluate_proposals
from cascadekit.report import write_report
from cascadekit.testing import sample_examples
from cascadekit_plugins.rankers.linear import Linear
from tests.toys import Scatter, Vividness

MARKUP = '"><script>alert(1)</script> $x^{ {{ 7 * 7 }} 猫'


@pytest.fixture
def examples(tmp_path):
    return sample_examples(tmp_path, 3)


def page_of(evaluation, folder, **options):
    write_report(evaluation, folder / "report.html", **options)
    return lxml.html.fromstring((folder / "report.html").read_text("utf-8"))


def captions(page):
    return [[caption.text_content() for caption in part.iter("figcaption")] for part in page.find_class("gallery")]


@pytest.mark.parametrize("protocol", ["best-overlap", "coco"])
def test_the_page_holds_everything_itself(examples, tmp_path, protocol):
    evaluation = evaluate(
        Cascade([Scatter()], [Layer([Vividness()], Linear((1.25,)), budget=50)]), examples, protocol=protocol
    )
    page = page_of(evaluation, tmp_path)
    for expected in (
        f"Protocol {protocol}",
        f"{evaluation.average_recall():.3f}",
        f"AP50{evaluation.metrics()['ap50']:.3f}",
        "share correct",
        f"Vividness11\n    {evaluation.contributions()[0].ar_lost.value:.3f}",
        "1.25",
        "layer 1",
        "source/Scatter",
        "ellipse",
    ):
        assert expected in page.text_content()
    links = page.xpath("//@src | //@href")
    assert len(links) > 3
    assert all(link.startswith("data:image/") for link in links)


def test_the_gallery_tells_found_from_missed(examples, tmp_path):
    best, missed = captions(page_of(evaluate_proposals({"1": examples[1].boxes}, examples), tmp_path))
    assert len(best) == 1
    assert "IoU 1.00, box 1" in best[0]
    assert sorted(caption.split()[-1] for caption in missed) == ["0.png", "2.png"]


def test_names_stay_text_and_an_absent_image_is_noted(examples, tmp_path):
    odd = replace(examples[0], id=MARKUP, path=tmp_path / "<b>.png", labels=(MARKUP, MARKUP))
    page = page_of(evaluate_proposals({"1": examples[1].boxes}, [odd, examples[1]]), tmp_path, title=MARKUP)
    assert not page.xpath("//script")
    assert page.findtext(".//h1") == MARKUP
    assert MARKUP in page.xpath("//td/text()")
    assert "<b>.png (cannot be read)" in captions(page)[1][0]
