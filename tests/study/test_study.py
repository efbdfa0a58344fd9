"""Study files mean what their writer meant, or get a message with the line."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT, quickly, write
from kafkabench.errors import InputError
from kafkabench.hosts.registry import provider_for
from kafkabench.planning import order
from kafkabench.planning.confirmation import study_to_run
from kafkabench.study.candidates import spec_fingerprint
from kafkabench.study.schema import Study
from kafkabench.study.values import parse_bytes, parse_count, parse_seconds

LOAD = "workloads: [{name: w, records: 10}]\n"


def study_of(text, overrides=None):
    return study_to_run(write("study.yml", text), overrides)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "params").glob("*.yml")), ids=lambda path: path.name
)
def test_shipped_studies_load_and_survive_storage(path):
    study = study_to_run(path)
    assert Study.model_validate(study.model_dump(mode="json")).model_dump() == study.model_dump()


def test_values_as_typed(work):
    study = study_of("""
        cluster: {kafka: 3.10, heap: 4G, volumes: {name: d, size: 512GiB},
                  settings: {num.io.threads: 1e1}}
        workloads:
          - name: w
            duration: 1h30m
            producers: {rate: 50k, record_bytes: 8KB,
                        settings: {acks: ALL, compression.type: none, batch.size: 64KiB}}
          - {name: v, sweep: {records: [50_000_000, 60M, 1e6, "7,000,000"]}}
    """)
    candidate, workload = study.candidates[0], study.workloads[0]
    assert (candidate.kafka, candidate.heap, candidate.volumes[0].size) == (
        "3.10.0",
        4 * 2**30,
        512 * 2**30,
    )
    assert candidate.settings == {"num.io.threads": "10"}
    assert (workload.duration, workload.producers.rate, workload.producers.record_bytes) == (
        5400,
        50_000,
        8000,
    )
    assert workload.producers.settings == {
        "acks": "all",
        "compression.type": "none",
        "batch.size": "65536",
    }
    assert [p.load.records for p in study.workloads[1].swept_points] == [
        50_000_000,
        60_000_000,
        1_000_000,
        7_000_000,
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_line_ends(work, encoding):
    (work / "s.yml").write_bytes(
        f"name: Größe\ncluster: {{kafka: 4.0}}\n{LOAD}".replace("\n", "\r\n").encode(encoding)
    )
    study = study_to_run(work / "s.yml")
    assert (study.name, study.candidates[0].kafka) == ("Größe", "4.0.0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "workloads:\n  - name: ingest\n    records: 1\n    topic:\n      partitons: 3\n",
            'line 5: unknown key "partitons" in workload "ingest". Did you mean "partitions"?',
        ),
        (f"{LOAD}cluster:\n  brokers: three\n", 'line 3: brokers: "three" is not a whole number'),
        (f"{LOAD}brokers: 3\n", 'line 2: unknown key "brokers". It belongs under "cluster"'),
        (f"{LOAD}clusters: 2\nclusters: 3\n", 'line 3: "clusters" is given twice'),
        (f"{LOAD}cluster:\n\tbrokers: 3\n", "line 3: YAML allows no tab"),
        (f"{LOAD}cluster:\n  kafka: 2.5.1\n", "line 3: kafka: 2.5.1 is not supported"),
        (
            f"{LOAD}cluster:\n  kafka: 4.1.1\n  metadata: zookeeper\n",
            "line 4: Kafka 4 has no ZooKeeper",
        ),
        (f"{LOAD}cluster:\n  heap: 4\n", "line 3: heap: 4 bytes is below the minimum"),
        (
            f"{LOAD}cluster:\n  settings:\n    num.io.thread: 4\n",
            'line 4: unknown broker setting "num.io.thread"',
        ),
        (
            f"{LOAD}cluster:\n  settings:\n    listeners: x\n",
            'line 4: "listeners" is set by kafkabench',
        ),
        (
            f"{LOAD}cluster:\n  settings: {{ssl.key.password: x}}\n",
            'line 3: "ssl.key.password" is a secret',
        ),
        (f"{LOAD}candidates:\n  - name: a\n  - name: a\n", 'line 4: two candidates are named "a"'),
        (f"{LOAD}candidates:\n  matrix:\n    brokerz: [1, 2]\n", 'line 4: unknown key "brokerz"'),
        (
            f"{LOAD}candidates: [{{name: big}}, {{name: small}}]\nbaseline: smal\n",
            'line 3: no candidate is "smal"',
        ),
        (
            f"{LOAD}cluster:\n  price: [{{amount: 1}}, {{amount: 1, currency: EUR}}]\n",
            "line 3: the price mixes EUR",
        ),
        (
            "workloads:\n  - name: w\n    duration: 30\n",
            'line 3: duration in workload "w": "30" is not a time',
        ),
        ("workloads:\n  - name: w\n", "line 2: give either records"),
        (
            "workloads:\n  - name: w\n    records: 1.000\n",
            'line 3: records in workload "w": "1.000" can be read two',
        ),
        (
            "workloads:\n  - name: w\n    records: 1\n    topic: {replicas: 3}\n",
            "line 4: 3 replicas need as many",
        ),
        (
            "workloads:\n  - name: w\n    records: 1\n    sweep:\n      compresion.type: [a]\n",
            "line 5: unknown setting",
        ),
        (
            "workloads:\n  - name: w\n    records: 1\n    sweep:\n      compression.type: [lz5]\n",
            'cannot be "lz5"',
        ),
        ("name: x\n", 'line 1: "workloads" is missing'),
        ("", "line 1: expected keys"),
    ],
)
def test_a_bad_study_exits_2_before_anything_starts(work, text, message):
    write("bad.yml", text)
    said = quickly("run", "bad.yml", status=2).stderr
    assert said.startswith("bad.yml, line ")
    assert message in said
    assert [path.name for path in work.iterdir()] == ["bad.yml"]


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
        + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
        "a: &a [*a]\n",
        "a: " + "[" * 5000 + "]" * 5000,
        LOAD
        + "candidates: {matrix: {"
        + ", ".join(f"labels.k{n}: [1, 2, 3, 4]" for n in range(20))
        + "}}",
        "workloads: [{name: w, records: 1, sweep: {"
        + ", ".join(f"producers.settings.k{n}: [1, 2]" for n in range(40))
        + "}}]",
        LOAD + "clusters: 1e9",
        "#" * 8_000_001,
    ],
    ids=["aliases", "cycle", "nesting", "matrix", "sweep", "trials", "size"],
)
def test_limits_are_refused(work, text):
    with pytest.raises(InputError, match=r"limit|1,000 candidates"):
        study_of(text)


def test_matrix_sweep_and_overrides(work):
    study = study_of(
        """
        cluster: {brokers: 3, settings: {num.io.threads: 8}}
        candidates: {matrix: {instance_type: [a, b], num.network.threads: [2, 4]}}
        workloads:
          - {name: w, records: 10, sweep: {acks: [1, all], producers.count: [1, 2]}}
        comparisons: [{subject: {producers.count: 2, acks: ALL}, baseline: {producers: 1}}]
        """,
        {"workloads.w.records": "5k", "cluster.settings.num.io.threads": 16},
    )
    assert [c.name for c in study.candidates][:2] == [
        "a, num.network.threads=2",
        "a, num.network.threads=4",
    ]
    assert study.candidates[1].settings == {"num.io.threads": "16", "num.network.threads": "4"}
    points = study.workloads[0].swept_points
    assert [p.label for p in points][-1] == "acks=all, producers=2"
    assert {p.load.records for p in points} == {5000}
    assert study.declared_comparisons()[0].subject == {"producers": "2", "acks": "all"}
    with pytest.raises(InputError, match=r"--set cluster\.brokers: brokers"):
        study_of(LOAD, {"cluster.brokers": "0"})


def test_the_load_generator_does_not_follow_the_broker(work):
    study = study_of(f"{LOAD}cluster: {{kafka: 2.6.0, jdk: openjdk-11}}")
    assert (study.load_generators.kafka, study.load_generators.jdk) == ("4.1.1", None)


def test_a_fingerprint_covers_the_spec_but_not_name_or_price(work):
    study = study_of(
        f"{LOAD}candidates: [{{name: a}}, {{name: b, price: 1}}, {{name: c, heap: 2G}}]"
    )
    a, b, c = (spec_fingerprint(candidate, study.load_generators) for candidate in study.candidates)
    assert a == b != c


def test_order_is_shuffled_in_blocks_by_the_seed(work):
    text = """
        candidates: [{name: a}, {name: b}, {name: c}, {name: d}]
        repeats: 3
        workloads: [{name: w, sweep: {records: [1, 2, 3, 4, 5]}}]
    """
    study = study_of(text)

    def sequence(study, seed):
        todo = order.with_warmups(
            study,
            study.candidates[0],
            order.measured_trials(study, study.candidates[0], seed, 1),
            [],
        )
        return [(trial.purpose, trial.point.load.records) for trial in todo]

    first = sequence(study, 1)
    assert first == sequence(study, 1) != sequence(study, 2)
    assert first[0] == ("warmup", 1)
    assert all(
        sorted(n for _, n in first[start : start + 5]) == [1, 2, 3, 4, 5] for start in (1, 6, 11)
    )
    slots = order.slots(study, 1)
    assert [slot.round for slot in slots] == [1] * 4 + [2] * 4 + [3] * 4
    assert [slot.candidate for slot in slots] != list("abcd") * 3
    listed = study_of(text, {"order": "listed", "warmup": "none"})
    assert sequence(listed, 1) == [("measure", n) for n in [1, 2, 3, 4, 5] * 3]


@given(st.integers(0, 10**15))
def test_counts_and_sizes_read_back(n):
    assert parse_count(n) == parse_count(f"{n:_}") == parse_count(f"{n:,}") == n
    assert parse_bytes(f"{n} KiB") == n * 1024
    assert parse_seconds(f"{n}m") == n * 60.0


_WORDS = st.sampled_from(
    [
        "name",
        "cluster",
        "candidates",
        "matrix",
        "workloads",
        "records",
        "sweep",
        "topic",
        "producers",
        "consumers",
        "settings",
        "volumes",
        "price",
        "kafka",
        "baseline",
        "comparisons",
        "subject",
        "provider",
        "kind",
        "warmup",
        "load_generators",
        "brokers",
        "1",
        "5m",
        "local",
        "acks",
    ]
)
_TREES = st.recursive(
    _WORDS | st.none(), lambda t: st.lists(t, max_size=2) | st.dictionaries(_WORDS, t, max_size=3)
)


@given(
    st.text()
    | st.dictionaries(_WORDS, _TREES, max_size=4).map(lambda tree: str(tree).replace("None", "~"))
)
def test_any_text_is_a_study_or_a_message(work, text):
    for whole in (text, text[:-1] + ", workloads: [{name: w, records: 1}]}"):
        try:
            assert study_of(whole).workloads
        except InputError as error:
            assert "study.yml" in str(error)


def test_each_driver_and_codec_is_warmed(work):
    sweep = "{driver: [stock, client, wire], compression.type: [none, lz4], partitions: [1, 2]}"
    study = study_of(f"workloads: [{{name: w, records: 1, sweep: {sweep}}}]")
    todo = order.with_warmups(
        study, study.candidates[0], order.measured_trials(study, study.candidates[0], 1, 1), []
    )
    assert [trial.point.label for trial in todo if trial.purpose == "warmup"] == [
        f"driver={driver}, compression.type={codec}, partitions=1"
        for driver in ("client", "wire")
        for codec in ("none", "lz4")
    ]


def test_each_existing_cluster_may_have_load_hosts_of_its_own():
    study = study_to_run(ROOT / "params/aiven-plans.yml")
    providers = [provider_for(study, candidate) for candidate in study.candidates[:3]]
    assert [provider.launches for provider in providers] == [True, False, False]
    assert providers[1].claims() == {"b4-gcp.example.com:12693", "load-gcp.example.com"}


def test_arms_candidates_reach_each_point_with_the_same_history():
    study = study_to_run(ROOT / "params/arm-graviton2.yml")
    orders = [
        [trial.point for trial in order.measured_trials(study, item, 0, 1)]
        for item in study.candidates
    ]
    longest = max(orders, key=len)
    assert all(order == longest[: len(order)] for order in orders)
    assert [point.workload for point in longest[:4]] == ["latency", "latency", "latency", "produce"]


def test_a_swept_null_leaves_a_setting_to_kafka(work):
    text = (
        "workloads: {name: w, records: 1, producers: {settings: {acks: 1}}, sweep: {acks: "
        "[null, 1]}}"
    )
    points = study_to_run(write("study.yml", text)).workloads[0].swept_points
    assert [(p.label, p.load.producers.settings) for p in points] == [
        ("acks=default", {}),
        ("acks=1", {"acks": "1"}),
    ]


def test_a_provider_of_load_hosts_that_would_be_ignored_is_refused(work):
    write(
        "study.yml",
        "workloads: {name: w, records: 1}\nload_generators: {provider: {kind: ssh, load: [a]}}",
    )
    assert (
        "line 2: this provider is only for existing"
        in quickly("plan", "study.yml", status=2).stderr
    )


@pytest.mark.parametrize("text", ["- " * 200_000, "[a, " * 200_000], ids=["block", "flow"])
def test_very_deep_nesting_is_refused_without_a_crash(work, text):
    with pytest.raises(InputError, match="nest"):
        study_to_run(write("study.yml", text))


def test_set_finds_a_list_item_whose_name_has_dots(work):
    study = write("study.yml", "workloads: [{name: a, records: 1}, {name: a.v2, records: 1}]")
    changed = study_to_run(study, {"workloads.a.v2.records": "5"})
    assert [workload.records for workload in changed.workloads] == [1, 5]
