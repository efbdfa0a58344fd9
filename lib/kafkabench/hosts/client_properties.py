"""Reads a user's client properties, and finds those that the Java client would not accept."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import javaproperties

from kafkabench.errors import InputError
from kafkabench.hosts.provider import ClientAccess
from kafkabench.study.document import read_text
from kafkabench.study.secrets import filled_in, from_environment, secrets_in, variables_in

_JAAS = (
    "sasl.jaas.config=org.apache.kafka.common.security.{} required "
    'username="NAME" password="${{env:KAFKA_PASSWORD}}";'
)
_KEY_STORE = "ssl.keystore.type=PEM and ssl.keystore.location=FILE, with key and certificate in it"
# Each librdkafka property, with the Java property that replaces it and the suggested text.
_LIBRDKAFKA_PROPERTIES = {
    "sasl.mechanisms": ("sasl.mechanism", "sasl.mechanism"),
    "ssl.ca.location": (
        "ssl.truststore.location",
        "ssl.truststore.type=PEM and ssl.truststore.location=FILE",
    ),
    "ssl.certificate.location": ("ssl.keystore.location", _KEY_STORE),
    "ssl.key.location": ("ssl.keystore.location", _KEY_STORE),
}
_ALLOWED_URLS = "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls"


def client_access(
    bootstrap: Sequence[str], properties: Path | None, jars: Sequence[Path], who: str
) -> ClientAccess:
    """Return the settings in a properties file. `who` names their user in an error."""
    typed = javaproperties.loads(read_text(properties, 2**20) if properties else "")
    settings = {name: filled_in(value) for name, value in typed.items()}
    beside = Path(properties or "").parent
    files = {
        key: beside / Path(value).expanduser()
        for key, value in settings.items()
        if key.endswith(".location")
    }
    for path in [*files.values(), *jars]:
        if not path.is_file():
            raise InputError(f"{who} needs {path}, which does not exist.")
    secrets = [each.value for item in settings.items() for each in secrets_in(*item)]
    secrets += map(from_environment, variables_in(list(typed.values())))
    settings["bootstrap.servers"] = ",".join(bootstrap).replace(" ", "")
    return ClientAccess(settings, files, list(jars), secrets)


def _librdkafka_names(settings: Mapping[str, str]) -> Iterator[str]:
    scram = "SCRAM" in settings.get("sasl.mechanism", settings.get("sasl.mechanisms", "")).upper()
    login = _JAAS.format("scram.ScramLoginModule" if scram else "plain.PlainLoginModule")
    names = _LIBRDKAFKA_PROPERTIES | {"sasl.username": ("sasl.jaas.config", login)}
    for name, (javas, instead) in names.items():
        if name in settings and javas not in settings:
            yield f"The Java client ignores {name}, which is librdkafka's. Write {instead}"


def _missing_classes(
    settings: Mapping[str, str], jars: Sequence[Path], advice: str
) -> Iterator[str]:
    named = [value for key, value in settings.items() if key.endswith("handler.class")]
    named += re.findall(r"^\s*([\w.]+)\s+required", settings.get("sasl.jaas.config", ""))
    held = {
        name
        for jar in filter(zipfile.is_zipfile, jars)
        for name in zipfile.Path(jar).root.namelist()
    }
    for name in named:
        at_hand = name.startswith(("org.apache.kafka.", "com.sun."))
        if not at_hand and f"{name.replace('.', '/')}.class" not in held:
            jar = "aws-msk-iam-auth-VERSION-all.jar" if ".msk." in name else "FILE.jar"
            yield f"{name} is not part of Kafka. Add its jar {advice.format(jar)}."
            return


def property_problems(
    settings: Mapping[str, str],
    jars: Sequence[Path],
    jvm_options: Sequence[str],
    jar_advice: str,
    *,
    kafka_4: bool,
) -> Iterator[str]:
    """Yield each problem. `jar_advice` says how to add a jar, with {} for its name."""
    yield from _librdkafka_names(settings)
    yield from _missing_classes(settings, jars, jar_advice)
    allowed = any(option.startswith(_ALLOWED_URLS) for option in jvm_options)
    own_handler = settings.get("sasl.login.callback.handler.class", "").startswith("org.apache.")
    if (
        kafka_4
        and own_handler
        and "sasl.oauthbearer.token.endpoint.url" in settings
        and not allowed
    ):
        yield (
            "Kafka 4 requests OAuth tokens only from allowed URLs. "
            f"Add {_ALLOWED_URLS}=ADDRESS to load_generators.jvm_options."
        )
