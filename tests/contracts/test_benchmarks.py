"""The benchmarks' runner. It times nothing here."""

import sys
from argparse import Namespace

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the runner reads /proc")
def test_a_race_whose_peer_is_missing_is_skipped(monkeypatch):
    from benchmarks.measure import measure

    monkeypatch.setitem(sys.modules, "openjij", None)
    monkeypatch.setitem(sys.modules, "dimod", None)
    asked = Namespace(family="boltzmann", match="anneal, random graph", only=None, seed=0)
    vars(asked).update(threads=1, data=None)
    (row,) = measure(asked)
    assert row["name"] == "anneal, random graph"
    assert "dimod" in row["skipped"] or "openjij" in row["skipped"]
