"""The measure of relevance, by which the ranking's weights are fitted and judged."""

import logging
import random
import re
import sys

import pytest
import pytrec_eval
from tiny import write_rows

import hxman
from benchmarks.quality.relevance import metrics
from benchmarks.quality.relevance.__main__ import main
from benchmarks.quality.relevance.workspace import written


@pytest.mark.parametrize(
    ("metric", "trec_name"),
    [
        (metrics.ndcg_at_10, "ndcg_cut_10"),
        (metrics.precision_at_10, "P_10"),
        (metrics.recall_at_1, "success_1"),
    ],
)
def test_a_metric_agrees_with_trec_eval(metric, trec_name):
    """Lists and judgements are both shorter and longer than ten, and some hits are unjudged."""
    chance = random.Random(0)
    items = [f"item {number}" for number in range(30)]
    for _ in range(200):
        judged = chance.sample(items, chance.randint(1, 20))
        grades = {item: chance.randint(0, 6) for item in judged}
        ranked = chance.sample(items, chance.randint(1, 20))
        evaluator = pytrec_eval.RelevanceEvaluator({"query": grades}, {trec_name})
        run = {"query": {item: -float(rank) for rank, item in enumerate(ranked)}}
        # The mean of three raters is a fraction, and trec_eval takes only whole grades.
        gains = {item: grade / 3 for item, grade in grades.items()}
        assert metric(ranked, gains) == pytest.approx(evaluator.evaluate(run)["query"][trec_name])


@pytest.mark.parametrize(
    ("ranked", "right", "score"),
    [
        ("xyabcdefgh", "abcdefghijk", 1),
        ("xyzabcdefgh", "abcdefghijk", 0),
        ("bax", "ab", 1),
        ("axb", "ab", 0),
        ("", "a", 0),
    ],
)
def test_eight_of_ten_are_right_or_all_come_first(ranked, right, score):
    assert metrics.eight_of_10(list(ranked), dict.fromkeys(right, 1)) == score


def test_the_archives_share_no_phrasing_but_a_bare_slot():
    fit, test = (
        {phrasing for kind in written(name)["phrasings"].values() for phrasing in kind}
        for name in ("archive-fit", "archive-test")
    )
    assert [shared for shared in fit & test if not re.fullmatch(r"\{\w+\}", shared)] == []


def test_the_command_scores_a_task(tmp_path, backbone, monkeypatch, capsys, caplog):
    data = tmp_path / "data"
    (data / "hardware").mkdir(parents=True)
    products = [("key", "text"), ("A1", "red hammer"), ("A2", "blue saw")]
    write_rows(data / "hardware/test-products.csv", products)
    judgements = [("query", "key", "grade"), ("red hammer", "A1", 3), ("blue saw", "A1", 2)]
    write_rows(data / "hardware/test-judgements.csv", judgements)
    # This spares it the real backbone and the photos' embeddings.
    work = tmp_path / "work"
    (tmp_path / "empty.txt").touch()
    hxman.Collection(work / "hardware-keyed-test").add(tmp_path / "empty.txt", backbone=backbone)
    (work / "given-texts.finished").touch()
    caplog.set_level(logging.ERROR, "hxman")  # As the command does; this undoes it afterwards.

    monkeypatch.setattr(sys, "argv", ["", str(data), f"--work={work}", "--only", "hardware-keyed"])
    main()
    # The second query's product comes second, which is worth 0.631. BM25 does not find it.
    assert "| hardware-keyed | ndcg_at_10 | 2 | 0.815 | BM25 0.500 |" in capsys.readouterr().out
