"""Bills of targets that are given as Python values."""

import json

from helpers import ROOT, quickly, write
from kafkabench.costing.bill import bill
from kafkabench.costing.choices import of_study
from kafkabench.study.schema import ClusterToBill

MY_CLUSTER = ROOT / "params/bill/my-cluster.yml"
GIB_A_MONTH = 730 * 3600 / 1024  # at one MiB/s


def bill_of(candidate=None, **target):
    study = ClusterToBill(candidates=[{"name": "mine"} | (candidate or {})], target=target)
    return bill(of_study(study), study.target)


def row_of(candidate=None, **target):
    (row,) = bill_of(candidate, **target).table.itertuples()
    assert row.usd_per_month > 0, row.no_bill
    return row


def with_sets(changes):
    return [word for change in changes for word in ("--set", change)]


def printed(study, *changes, options=()):
    """The rows that the command prints, for a study's path or its text."""
    path = write("study.yml", study) if isinstance(study, str) else study
    return json.loads(
        quickly("bill", path, *with_sets(changes), *options, "--format", "json").stdout
    )


def refusal(study, *changes):
    path = write("study.yml", study) if isinstance(study, str) else study
    said = quickly("bill", path, *with_sets(changes), status=2)
    assert not said.stdout
    return said.stderr
