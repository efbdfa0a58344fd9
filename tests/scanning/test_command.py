"""What `scan` checks before it connects, and how it writes values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import quickly, write
from kafkabench.scanning.study_file import _comment, _size, _time, _yaml, region_of
from kafkabench.study.document import parse
from kafkabench.study.values import parse_bytes, parse_seconds
from machines import free_port


@pytest.fixture
def closed():
    return f"127.0.0.1:{free_port()}"


def test_a_wrong_address_is_named_after_the_limits_are(work, closed):
    said = quickly("scan", closed, "--out", "new/prod.yml", status=1).stderr
    assert "at most 256 MiB of records, at 10 MiB/s" in said
    assert f"Cannot connect to {closed} (connection refused)" in said
    assert not list((work / "new").iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "mine.yml"], "mine.yml already exists"),
        (["--watch", "60"], '--watch: "60" is not a time with its unit'),
        (["--most-read", "256"], "--most-read takes at least 1MiB"),
        (["--read-mib-per-s", "0"], "at least 0.1"),
        (["--properties", "none.properties"], "Cannot read none.properties"),
        (["--properties", "kcat.conf"], "librdkafka's"),
        (["--properties", "iam.properties"], "--jar aws-msk-iam-auth"),
        (["--jar", "none.jar"], "needs none.jar"),
        (["--save-samples", "run"], "not an empty folder"),
        (["--save-samples", "run/samples"], "inside the run or report"),
    ],
)
def test_bad_input_is_refused_before_anything_is_contacted(work, closed, options, message):
    write("mine.yml", "mine")
    write("run/run.json", "{}")
    write("kcat.conf", "sasl.username=me")
    write(
        "iam.properties", "sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;"
    )
    assert message in quickly("scan", closed, *options, status=2).stderr
    assert (work / "mine.yml").read_text() == "mine"


@pytest.mark.parametrize("address", ["localhost", "localhost:99999", "", "me:hunter2@localhost:1"])
def test_an_address_needs_a_host_and_a_port(address):
    said = quickly("scan", address, status=2).stderr
    assert ("Write HOST:PORT" in said, "hunter2" in said) == (True, False)


@pytest.mark.parametrize(
    ("racks", "region"),
    [
        (["eu-west-1a", "eu-west-1b"], "eu-west-1"),
        (["use1-az1", "use1-az4"], "us-east-1"),
        (["apse2-az1"], "ap-southeast-2"),
        (["euc1-az2"], "eu-central-1"),
        (["us-central1-a"], "us-central1"),
        (["eu-west-1a", "us-east-1a"], None),
        (["rack-1"], None),
        ([], None),
    ],
)
def test_racks_name_the_region(racks, region):
    assert region_of(racks) == region


@given(st.integers(0, 2**55), st.integers(1, 2**45), st.text())
def test_sizes_times_and_names_are_read_back(size, milliseconds, name):
    text = "\n".join(
        [*_comment(name), _yaml({"size": _size(size), "time": _time(milliseconds / 1000)})]
    )
    found = parse(text, "scan")
    assert found.keys() == {"size", "time"}
    assert parse_bytes(found["size"]) == pytest.approx(size, rel=1e-3)
    assert parse_seconds(found["time"]) == pytest.approx(milliseconds / 1000)
