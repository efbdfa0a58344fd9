"""Installs system packages and JDKs, only on machines that were created for the run."""

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host

_CORRETTO = (
    "https://corretto.aws/downloads/latest/amazon-corretto-{major}-{architecture}-linux-jdk.tar.gz"
)


def _require_disposable(host: Host, what: str) -> None:
    if not host.may_install:
        raise KafkabenchError(
            f"{host.name} lacks {what}, and kafkabench installs nothing on your own machines."
        )


def install_packages(host: Host, package: str) -> None:
    _require_disposable(host, package)
    if host.run("command -v apt-get", check=False).status:
        raise KafkabenchError(
            f"{host.name} lacks {package}, and its image has no apt. Use an image with apt "
            "or with that package. For a JDK, jdk can also be a .tar.gz on this machine."
        )
    # First-boot updates hold apt's locks, and the lock time-out does not cover that of `update`.
    script = f"""export DEBIAN_FRONTEND=noninteractive
        for try in $(seq 20); do
            apt-get -qq update && exec apt-get -qq -y -o DPkg::Lock::Timeout=600 install {package}
            sleep 10
        done
        exit 1"""
    host.run(script, root=True, timeout_s=1500)


def install_jdk(host: Host, vendor: str, major: int) -> None:
    _require_disposable(host, f"{vendor}-{major}")
    if vendor == "openjdk":
        install_packages(host, f"openjdk-{major}-jre-headless")
        return
    architecture = "aarch64" if host.run("uname -m").text.strip() == "aarch64" else "x64"
    address, home = (
        _CORRETTO.format(major=major, architecture=architecture),
        f"/usr/lib/jvm/corretto-{major}",
    )
    script = (
        f"mkdir -p {home} && curl -fsSL --retry 5 {address} | tar -xzf "
        f"- --strip-components=1 -C {home}"
    )
    host.run(script, root=True, timeout_s=1500)
