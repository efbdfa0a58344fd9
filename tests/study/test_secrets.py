"""No secret enters a run folder, a paper or a bundle."""

import json
import shutil
import zipfile
from pathlib import Path

import javaproperties
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafkabench as kb
from helpers import FIXTURES, quickly, server_process, write
from kafkabench.errors import InputError
from kafkabench.planning.confirmation import study_to_run
from kafkabench.store.folders import RunFolder
from kafkabench.store.masking import Mask, hidden_in
from kafkabench.study.kafka_settings import definitions
from kafkabench.study.secrets import HIDDEN, Secret, is_secret_name
from lab import running

SECRET = "s3cr3t-Value"
LOAD = "workloads: {name: w, records: 1}\n"


def leaks(*folders):
    files = (file for folder in folders for file in Path(folder).rglob("*") if file.is_file())
    return [file for file in files if b"s3cr3t" in file.read_bytes()]


@pytest.mark.parametrize(
    "name",
    [
        "rsm.config.aws.secret.access.key",
        "rsm.config.storage.aws.access.key.id",
        "rsm.config.storage.azure.connection.string",
        "rsm.config.storage.gcs.credentials.json",
        "basic.auth.user.info",
        "bearer.auth.token",
        "listener.name.broker.ssl.keystore.key",
        "listener.name.broker.ssl.truststore.certificates",
        "vault.unseal.key",
        "javax.net.ssl.keyStorePassword",
        "DD_API_KEY",
        "s3.secretkey",
        "aws.secretaccesskey",
        "oauth.clientsecret",
        "auth.apitoken",
        "ssl.storepass",
        "confluent.license",
    ],
)
def test_names_of_secrets(name):
    assert is_secret_name(name)


def test_kafkas_own_settings_are_secret_exactly_if_their_type_is_password():
    for kind in definitions().values():
        for name, known in kind.items():
            assert is_secret_name(name) == ("PASSWORD" in {each[0] for each in known}), name


@pytest.mark.parametrize(
    "text",
    [
        "cluster: {settings: {rsm.config.aws.secret.access.key: X}}",
        "cluster: {controllers: {settings: {ssl.keystore.password: X}}}",
        "cluster: {jvm_options: -Xss1m -Djavax.net.ssl.keyStorePassword=X}",
        "cluster: {jvm_options: ['-javaagent:a.jar=port=1,password=X']}",
        "cluster: {settings: {schema.registry.url: 'https://alice:X@registry'}}",
        "cluster: {labels: {api_token: X}}",
        "cluster: {settings: {basic.auth.user.info: '${env:USER}:X'}}",
        "cluster: {settings: {my.password: 'X${'}}",
        'cluster: {settings: {sasl.jaas.config: \'M required password="${env:A}" user_b="X";\'}}',
        "load_generators: {jvm_options: [-Daws.secretAccessKey=X]}",
        "candidates: {matrix: {my.plugin.secret: [X, Y]}}",
        "cluster: {settings: {a.password: X}}\ncandidates: [{name: c, settings: {a.password: ''}}]",
        "workloads: {name: w, records: 1, producers: {settings: {basic.auth.user.info: X}}}",
        "workloads: {name: w, records: 1, consumers: {settings: {ssl.key.password: X}}}",
        "workloads: {name: w, records: 1, topic: {settings: {encryption.key: X}}}",
        "workloads: {name: w, records: 1, sweep: {producers.settings.a.token: [X]}}",
        "workloads: {name: w, topics: [{name: t, producers: {settings: {a.key: X}}}]}",
    ],
)
def test_a_secret_is_refused_wherever_a_study_takes_one_and_is_not_printed(work, text):
    study = text.replace("X", SECRET).replace(f"-{SECRET}ss", "-Xss")
    said = quickly(
        "plan", write("s.yml", f"{study}\n{'' if 'workloads' in text else LOAD}"), status=2
    )
    assert ("s.yml, line 1" in said.stderr, "${env:NAME}" in said.stderr) == (True, True)
    assert SECRET not in said.stderr


def test_a_secret_in_an_override_or_under_one_is_refused(work):
    with pytest.raises(InputError, match="--set"):
        study_to_run(write("s.yml", LOAD), {"cluster.settings.a.password": SECRET})
    typed = write("s.yml", LOAD + f"cluster: {{settings: {{a.password: {SECRET}}}}}")
    with pytest.raises(InputError, match="line 2"):
        study_to_run(typed, {"cluster.settings.a.password": "${env:A}"})
    bench = kb.Cluster.new(write("s.yml", LOAD), "run")
    bench._deployment.update(state="running")
    with pytest.raises(InputError, match="is a secret"):
        bench.pending("produce", {"producers.settings.basic.auth.user.info": SECRET})


def test_what_only_describes_a_secret_is_accepted_and_a_commented_secret_is_not_copied(work):
    study = """
        cluster:
          # ssl.key.password: s3cr3t
          # schema.registry.url: https://alice:s3cr3t@registry
          jvm_options: -Dcom.sun.management.jmxremote.password.file=/etc/jmx  # was -Da.token=s3cr3t
          settings:
            delegation.token.max.lifetime.ms: 1000
            rsm.config.key.prefix: logs/
            rsm.config.storage.gcs.credentials.default: true
            sasl.jaas.config: software.amazon.msk.auth.iam.IAMLoginModule required;
            ssl.key.password: ${file:/etc/kafka/secrets:key}
        workloads: {name: w, records: 1, producers: {keys: 5}}
    """
    kb.Cluster.new(write("s.yml", study), "run")
    assert leaks("run") == []
    assert study_to_run(work / "run/study.yml") == study_to_run(work / "s.yml", {"name": "study"})


def test_a_missing_variable_stops_a_run_before_it_starts(work):
    study = write("s.yml", LOAD + 'cluster: {settings: {a.password: "${env:NOT_SET}"}}')
    assert "NOT_SET is not set" in quickly("run", study, "--out", "run", status=2).stderr
    assert not (work / "run").exists()
    quickly("plan", study)


@given(st.text(min_size=4).filter(lambda text: text not in "[hidden]" and "[" not in text))
def test_a_secret_is_hidden_in_each_way_that_it_is_written(secret):
    written = [
        secret,
        json.dumps(secret)[1:-1],
        javaproperties.dumps({"k": secret}, timestamp=False),
    ]
    for text in written:
        assert hidden_in(text.encode(), [secret]).count(b"[hidden]") >= 1
    assert hidden_in(secret.encode(), [secret]) == b"[hidden]"


@pytest.mark.kafka
def test_a_secret_from_the_environment_reaches_kafka_and_nothing_else(work, monkeypatch):
    monkeypatch.setenv("THE_SECRET", secret := f'{SECRET} "quoted" \\ #1')
    # The JVM prints its system properties, and the broker logs its rack: neither may keep them.
    keys = """{heap: 300m, settings: {broker.rack: "${env:THE_SECRET}"},
        jvm_options: ["-Dmy.password=${env:THE_SECRET}", "-XshowSettings:properties"]}"""
    with running(work, " ".join(keys.split()), warmup="none") as lab:
        host = lab.inner.host("broker-1")
        assert (
            javaproperties.loads(host.get("configs/broker-1.properties"))["broker.rack"] == secret
        )
        assert f"my.password = {secret}\n" in host.get("processes/broker-1/stderr").decode()
        assert SECRET not in " ".join(server_process(lab.cluster.id, "broker-1").cmdline())
        assert SECRET not in lab.cluster.configure().to_string()
        settings = {"interceptor.classes": "${env:THE_SECRET}"}  # which the error then quotes
        (row,) = lab.measure(records=1, producers={"settings": settings})
        assert (row["status"], "[hidden]" in row["reason"]) == ("failed", True), row["reason"]
    assert "my.password = [hidden]" in next(lab.run.rglob("broker-1.log")).read_text()
    assert leaks(lab.run) == []


@pytest.mark.kafka
@pytest.mark.parametrize("driver", ["client", "stock"])
def test_a_variable_whose_value_occurs_in_the_figures_does_not_change_them(
    work, monkeypatch, driver
):
    monkeypatch.setenv("THE_USER", "producer"), monkeypatch.setenv("THE_PIN", "4321")
    with running(work, "{heap: 300m}", warmup="none") as lab:
        settings = {"basic.auth.user.info": "${env:THE_USER}:${env:THE_PIN}"}
        (row,) = lab.measure(records=4321, driver=driver, producers={"settings": settings})
    assert (row["status"] != "failed", int(row["records"])) == (True, 4321), row["reason"]


@pytest.fixture
def leaky(work):
    """A stored run with secrets where the last release accepted them. One is an ordinary word."""
    run = RunFolder(shutil.copytree(FIXTURES / "run-format-1", work / "run"))
    settings = {"rsm.config.aws.secret.access.key": "s3cr3t/a+b=", "my.password": "producer"}
    option = "-Djavax.net.ssl.keyStorePassword=s3cr3t-jvm"
    study, (candidate,) = run.record.study, run.record.candidates
    study["candidates"][0] |= {"settings": settings, "jvm_options": [option]}
    factors = candidate.factors | settings | {"jvm_options": option}
    run.update(
        study=study,
        candidates=[candidate.model_copy(update={"factors": factors})],
        overrides={"cluster.controllers.settings": "{ssl.key.password: s3cr3t-set}"},
    )
    study["candidates"][0]["controllers"]["settings"] = {"ssl.key.password": "s3cr3t-set"}
    run.update(study=study)
    typed = "cluster: {settings: {a.token: 's3cr3t-replaced'}}  # b.secret=s3cr3t-comment\n"
    write(run.path / "study.yml", typed + LOAD)
    for cluster in run.clusters():
        write(cluster.path / "configs/broker-1.properties", javaproperties.dumps(settings))
        write(cluster.path / "configs/broker-1.command", f"java {option} kafka.Kafka")
        write(cluster.path / "logs/broker-1.log", "ERROR could not log in with s3cr3t/a+b=")
        write(cluster.path / "notebooks/02_tune.ipynb", '{"text": "s3cr3t/a..."}')
    for file in run.path.rglob("trial.json"):
        trial = json.loads(file.read_text())
        trial["settings"]["basic.auth.user.info"] = "alice:s3cr3t-user"
        file.write_text(json.dumps(trial))
    return run.path


@pytest.mark.slow
def test_an_older_runs_secrets_stay_out_of_its_paper_and_its_bundle(leaky, work):
    before = leaks(leaky)
    quickly("report", leaky, "--out", "out", "--bundle")
    zipfile.ZipFile("out/bundle.zip").extractall("unpacked")
    assert leaks("out", "unpacked") == []
    assert "keyStorePassword=[hidden" in (work / "out/whitepaper.html").read_text().replace(
        "<wbr>", ""
    )
    assert leaks(leaky) == before  # its own files are not changed
    stored, masked = (
        kb.Results(run).trials for run in (FIXTURES / "run-format-1", "unpacked/runs/run")
    )
    assert masked[stored.columns].equals(stored)


def test_a_password_that_is_one_of_kafkas_words_is_hidden_only_after_its_name():
    text = "kafka: 4.1.1\njvm_options: -Dmy.password={}\n"
    assert Mask([Secret("my.password", "kafka")]).text(text.format("kafka")) == text.format(HIDDEN)


def test_a_secret_in_an_imported_table_is_not_stored(work):
    table = f"candidate,set.ssl.key.password,records_per_s\na,{SECRET},100\n"
    quickly("import", write("t.csv", table), "--out", "run")
    assert (len(list(work.rglob("trial.json"))), leaks("run")) == (1, [])
